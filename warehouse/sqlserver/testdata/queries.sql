DECLARE @code int;
EXEC @code = sp_getapplock @Resource = @p1, @LockMode = 'Exclusive', @LockOwner = 'Session', @LockTimeout = 1000;
SELECT CASE WHEN @code >= 0 THEN 1 ELSE 0 END
GO
DECLARE @deleted bigint, @inserted0 bigint, @inserted1 bigint;
TRUNCATE TABLE #la_moved_1;
DELETE FROM [dbo].[O'Neil$Sales [Header]]]
OUTPUT DELETED.[Company], DELETED.[No_], DELETED.[Posting Date], DELETED.[timestamp], DELETED.[Amount], DELETED.[Doubled], DELETED.[$systemId], DELETED.[Note], DELETED.[archived_at] INTO #la_moved_1 ([Company], [No_], [Posting Date], [timestamp], [Amount], [Doubled], [$systemId], [Note], [archived_at])
WHERE [O'Neil$Sales [Header]]].[Company] >= CAST(@p1 COLLATE Danish_Norwegian_CI_AS AS varchar(30)) AND ([O'Neil$Sales [Header]]].[Company] > CAST(@p1 COLLATE Danish_Norwegian_CI_AS AS varchar(30)) OR [O'Neil$Sales [Header]]].[No_] >= CAST(@p2 AS int)) AND CASE WHEN [O'Neil$Sales [Header]]].[Posting Date] >= CAST(@p3 AS date) AND [O'Neil$Sales [Header]]].[Posting Date] < CAST(@p4 AS date) THEN 1 ELSE 0 END = 1 OPTION (RECOMPILE);
SET @deleted = @@ROWCOUNT;
INSERT INTO [dbo].[O'Neil$Sales [Header]]_2023] ([Company], [No_], [Posting Date], [timestamp], [Amount], [Doubled], [$systemId], [Note], [archived_at])
SELECT [Company], [No_], [Posting Date], [timestamp], [Amount], [Doubled], [$systemId], [Note], [archived_at] FROM #la_moved_1 AS [O'Neil$Sales [Header]]] WHERE [O'Neil$Sales [Header]]].[Posting Date] >= CAST(@p3 AS date) AND [O'Neil$Sales [Header]]].[Posting Date] < CAST(@p5 AS date);
SET @inserted0 = @@ROWCOUNT;
INSERT INTO [dbo].[O'Neil$Sales [Header]]_2024] ([Company], [No_], [Posting Date], [timestamp], [Amount], [Doubled], [$systemId], [Note], [archived_at])
SELECT [Company], [No_], [Posting Date], [timestamp], [Amount], [Doubled], [$systemId], [Note], [archived_at] FROM #la_moved_1 AS [O'Neil$Sales [Header]]] WHERE [O'Neil$Sales [Header]]].[Posting Date] >= CAST(@p5 AS date) AND [O'Neil$Sales [Header]]].[Posting Date] < CAST(@p6 AS date);
SET @inserted1 = @@ROWCOUNT;
SELECT @deleted, @inserted0, 0, @inserted1, 0
GO
DECLARE @made int;
SELECT @made = o.object_id FROM sys.objects AS o JOIN sys.schemas AS s ON s.schema_id = o.schema_id
WHERE o.type IN ('U', 'V') AND s.name = @p1 AND o.name = @p2;
DECLARE @table int;
SELECT @table = o.object_id FROM sys.objects AS o JOIN sys.schemas AS s ON s.schema_id = o.schema_id
WHERE o.type IN ('U', 'V') AND s.name = @p1 AND o.name = @p3;
SELECT DISTINCT QUOTENAME(USER_NAME(g.grantee_principal_id)) AS ungranted, g.grantee_principal_id FROM sys.database_permissions AS g
WHERE g.class = 1 AND g.major_id = @made AND g.minor_id = 0 AND g.permission_name = 'SELECT' AND g.state IN ('G', 'W')
  AND g.grantee_principal_id <> USER_ID()
  AND (@table IS NULL OR NOT EXISTS (SELECT 1 FROM sys.database_permissions AS p WHERE p.state IN ('G', 'W') AND p.permission_name IN ('SELECT', 'CONTROL')
      AND (p.class = 0 OR p.class = 1 AND p.major_id = @table AND p.minor_id = 0 OR p.class = 3 AND p.major_id = SCHEMA_ID(OBJECT_SCHEMA_NAME(@table)))
      AND (p.grantee_principal_id = g.grantee_principal_id OR USER_NAME(p.grantee_principal_id) = 'public'
        OR IS_ROLEMEMBER(USER_NAME(p.grantee_principal_id), USER_NAME(g.grantee_principal_id)) = 1))
    OR EXISTS (SELECT 1 FROM sys.database_permissions AS p WHERE p.state = 'D' AND p.permission_name IN ('SELECT', 'CONTROL')
      AND (p.class = 1 AND p.major_id = @table OR p.class = 3 AND p.major_id = SCHEMA_ID(OBJECT_SCHEMA_NAME(@table)))
      AND p.grantee_principal_id = g.grantee_principal_id))
GO
DECLARE @made int;
SELECT @made = o.object_id FROM sys.objects AS o JOIN sys.schemas AS s ON s.schema_id = o.schema_id
WHERE o.type IN ('U', 'V') AND s.name = @p1 AND o.name = @p2;
DECLARE @table int;
SELECT @table = o.object_id FROM sys.objects AS o JOIN sys.schemas AS s ON s.schema_id = o.schema_id
WHERE o.type IN ('U', 'V') AND s.name = @p3 AND o.name = @p2;
SELECT DISTINCT QUOTENAME(USER_NAME(g.grantee_principal_id)) AS ungranted, g.grantee_principal_id FROM sys.database_permissions AS g
WHERE g.class = 1 AND g.major_id = @made AND g.minor_id = 0 AND g.permission_name = 'SELECT' AND g.state IN ('G', 'W')
  AND g.grantee_principal_id <> USER_ID()
  AND (@table IS NULL OR NOT EXISTS (SELECT 1 FROM sys.database_permissions AS p WHERE p.state IN ('G', 'W') AND p.permission_name IN ('SELECT', 'CONTROL')
      AND (p.class = 0 OR p.class = 1 AND p.major_id = @table AND p.minor_id = 0 OR p.class = 3 AND p.major_id = SCHEMA_ID(OBJECT_SCHEMA_NAME(@table)))
      AND (p.grantee_principal_id = g.grantee_principal_id OR USER_NAME(p.grantee_principal_id) = 'public'
        OR IS_ROLEMEMBER(USER_NAME(p.grantee_principal_id), USER_NAME(g.grantee_principal_id)) = 1))
    OR EXISTS (SELECT 1 FROM sys.database_permissions AS p WHERE p.state = 'D' AND p.permission_name IN ('SELECT', 'CONTROL')
      AND (p.class = 1 AND p.major_id = @table OR p.class = 3 AND p.major_id = SCHEMA_ID(OBJECT_SCHEMA_NAME(@table)))
      AND p.grantee_principal_id = g.grantee_principal_id))
GO
DECLARE @made int;
SELECT @made = o.object_id FROM sys.objects AS o JOIN sys.schemas AS s ON s.schema_id = o.schema_id
WHERE o.type IN ('U', 'V') AND s.name = @p1 AND o.name = @p2;
DECLARE @table int;
SELECT @table = o.object_id FROM sys.objects AS o JOIN sys.schemas AS s ON s.schema_id = o.schema_id
WHERE o.type IN ('U', 'V') AND s.name = @p3 AND o.name = @p3;
SELECT DISTINCT QUOTENAME(USER_NAME(g.grantee_principal_id)) AS ungranted, g.grantee_principal_id FROM sys.database_permissions AS g
WHERE g.class = 1 AND g.major_id = @made AND g.minor_id = 0 AND g.permission_name = 'SELECT' AND g.state IN ('G', 'W')
  AND g.grantee_principal_id <> USER_ID()
  AND (@table IS NULL OR NOT EXISTS (SELECT 1 FROM sys.database_permissions AS p WHERE p.state IN ('G', 'W') AND p.permission_name IN ('SELECT', 'CONTROL')
      AND (p.class = 0 OR p.class = 1 AND p.major_id = @table AND p.minor_id = 0 OR p.class = 3 AND p.major_id = SCHEMA_ID(OBJECT_SCHEMA_NAME(@table)))
      AND (p.grantee_principal_id = g.grantee_principal_id OR USER_NAME(p.grantee_principal_id) = 'public'
        OR IS_ROLEMEMBER(USER_NAME(p.grantee_principal_id), USER_NAME(g.grantee_principal_id)) = 1))
    OR EXISTS (SELECT 1 FROM sys.database_permissions AS p WHERE p.state = 'D' AND p.permission_name IN ('SELECT', 'CONTROL')
      AND (p.class = 1 AND p.major_id = @table OR p.class = 3 AND p.major_id = SCHEMA_ID(OBJECT_SCHEMA_NAME(@table)))
      AND p.grantee_principal_id = g.grantee_principal_id))
GO
DECLARE @made int;
SELECT @made = o.object_id FROM sys.objects AS o JOIN sys.schemas AS s ON s.schema_id = o.schema_id
WHERE o.type IN ('U', 'V') AND s.name = @p1 AND o.name = @p2;
DECLARE @table int;
SELECT @table = o.object_id FROM sys.objects AS o JOIN sys.schemas AS s ON s.schema_id = o.schema_id
WHERE o.type IN ('U', 'V') AND s.name = @p3 AND o.name = @p4;
SELECT DISTINCT QUOTENAME(USER_NAME(g.grantee_principal_id)) AS ungranted, g.grantee_principal_id FROM sys.database_permissions AS g
WHERE g.class = 1 AND g.major_id = @made AND g.minor_id = 0 AND g.permission_name = 'SELECT' AND g.state IN ('G', 'W')
  AND g.grantee_principal_id <> USER_ID()
  AND (@table IS NULL OR NOT EXISTS (SELECT 1 FROM sys.database_permissions AS p WHERE p.state IN ('G', 'W') AND p.permission_name IN ('SELECT', 'CONTROL')
      AND (p.class = 0 OR p.class = 1 AND p.major_id = @table AND p.minor_id = 0 OR p.class = 3 AND p.major_id = SCHEMA_ID(OBJECT_SCHEMA_NAME(@table)))
      AND (p.grantee_principal_id = g.grantee_principal_id OR USER_NAME(p.grantee_principal_id) = 'public'
        OR IS_ROLEMEMBER(USER_NAME(p.grantee_principal_id), USER_NAME(g.grantee_principal_id)) = 1))
    OR EXISTS (SELECT 1 FROM sys.database_permissions AS p WHERE p.state = 'D' AND p.permission_name IN ('SELECT', 'CONTROL')
      AND (p.class = 1 AND p.major_id = @table OR p.class = 3 AND p.major_id = SCHEMA_ID(OBJECT_SCHEMA_NAME(@table)))
      AND p.grantee_principal_id = g.grantee_principal_id))
GO
DECLARE @table int;
SELECT @table = o.object_id FROM sys.objects AS o JOIN sys.schemas AS s ON s.schema_id = o.schema_id
WHERE o.type IN ('U', 'V') AND s.name = @p1 AND o.name = @p2;
IF SERVERPROPERTY('Babelfish') IS NULL
SELECT 'this user lacks VIEW DEFINITION on the database, so a foreign key could be hidden'
WHERE HAS_PERMS_BY_NAME(QUOTENAME(DB_NAME()), 'DATABASE', 'VIEW DEFINITION') = 0
UNION ALL
SELECT 'column ' + name + ' is masked for this user' FROM sys.columns
WHERE object_id = @table AND is_masked = 1 AND HAS_PERMS_BY_NAME(QUOTENAME(DB_NAME()), 'DATABASE', 'UNMASK') = 0
UNION ALL
SELECT 'column ' + name + ' is always encrypted' FROM sys.columns WHERE object_id = @table AND encryption_type > 0
UNION ALL
SELECT 'security policy ' + y.name + ' may hide some of its rows'
FROM sys.security_predicates AS p JOIN sys.security_policies AS y ON y.object_id = p.object_id
WHERE p.target_object_id = @table AND p.predicate_type = 0 AND y.is_enabled = 1
UNION ALL
SELECT 'trigger ' + name + ' runs instead of its writes, so no count of rows could be trusted'
FROM sys.triggers WHERE parent_id = @table AND is_instead_of_trigger = 1 AND is_disabled = 0
ELSE SELECT '' WHERE 1 = 0
GO
DECLARE @table int;
SELECT @table = o.object_id FROM sys.objects AS o JOIN sys.schemas AS s ON s.schema_id = o.schema_id
WHERE o.type IN ('U', 'V') AND s.name = @p1 AND o.name = @p2;
IF SERVERPROPERTY('Babelfish') IS NULL
SELECT (SELECT 8192 * SUM(u.used_pages) FROM sys.partitions AS p
    JOIN sys.allocation_units AS u ON u.container_id = CASE WHEN u.type = 2 THEN p.partition_id ELSE p.hobt_id END WHERE p.object_id = @table),
  (SELECT SUM(p.rows) FROM sys.partitions AS p WHERE p.object_id = @table AND p.index_id IN (0, 1)), 0
ELSE SELECT 0, 0, 0
GO
DECLARE @table int;
SELECT @table = o.object_id FROM sys.objects AS o JOIN sys.schemas AS s ON s.schema_id = o.schema_id
WHERE o.type IN ('U', 'V') AND s.name = @p1 AND o.name = @p2;
IF SERVERPROPERTY('Babelfish') IS NULL
SELECT name, 'MASKED WITH (FUNCTION = N''' + REPLACE(masking_function, '''', '''''') + ''')' FROM sys.masked_columns
WHERE object_id = @table AND is_masked = 1
ELSE SELECT '', '' WHERE 1 = 0
GO
DECLARE @table int;
SELECT @table = o.object_id FROM sys.objects AS o JOIN sys.schemas AS s ON s.schema_id = o.schema_id
WHERE o.type IN ('U', 'V') AND s.name = @p1 AND o.name = @p2;
SELECT 'it is a temporal table, so deleted rows only move to its history table, and no space is won'
FROM sys.tables WHERE object_id = @table AND temporal_type = 2
UNION ALL
SELECT 'it is a ledger table, so deleted rows only move to its history table, and no space is won'
FROM sys.columns WHERE object_id = @table AND generated_always_type = 8
GO
DECLARE @table int;
SELECT @table = o.object_id FROM sys.objects AS o JOIN sys.schemas AS s ON s.schema_id = o.schema_id
WHERE o.type IN ('U', 'V') AND s.name = @p1 AND o.name = @p2;
SELECT 'replication', 0, 1 FROM sys.tables WHERE object_id = @table AND (is_published = 1 OR is_merge_published = 1)
UNION ALL
SELECT 'change data capture', 0, 1 FROM sys.tables WHERE object_id = @table AND is_tracked_by_cdc = 1
GO
DECLARE @table int;
SELECT @table = o.object_id FROM sys.objects AS o JOIN sys.schemas AS s ON s.schema_id = o.schema_id
WHERE o.type IN ('U', 'V') AND s.name = @p1 AND o.name = @p2;
SELECT 'trigger ' + name, COALESCE(OBJECTPROPERTY(object_id, 'ExecIsInsertTrigger'), 1),
  COALESCE(OBJECTPROPERTY(object_id, 'ExecIsUpdateTrigger'), 1), COALESCE(OBJECTPROPERTY(object_id, 'ExecIsDeleteTrigger'), 1)
FROM sys.triggers WHERE parent_id = @table AND is_disabled = 0
ORDER BY name
GO
DECLARE @table int;
SELECT @table = o.object_id FROM sys.objects AS o JOIN sys.schemas AS s ON s.schema_id = o.schema_id
WHERE o.type IN ('U', 'V') AND s.name = @p1 AND o.name = @p2;
SELECT CONCAT(i.object_id, '.', CONVERT(varchar(30), o.create_date, 126)),
  CASE WHEN d.type = 'PS' THEN 1 ELSE 0 END, 0, CASE WHEN i.index_id = 0 THEN LTRIM(CASE WHEN d.type = 'FG' AND d.is_default = 0 THEN ' ON ' + QUOTENAME(d.name) COLLATE DATABASE_DEFAULT ELSE '' END + COALESCE((SELECT CASE MAX(p.data_compression) WHEN 1 THEN ' WITH (DATA_COMPRESSION = ROW)' WHEN 2 THEN ' WITH (DATA_COMPRESSION = PAGE)'
    WHEN 4 THEN ' WITH (DATA_COMPRESSION = COLUMNSTORE_ARCHIVE)' END
  FROM sys.partitions AS p WHERE p.object_id = i.object_id AND p.index_id = i.index_id), '')) END
FROM sys.indexes AS i JOIN sys.objects AS o ON o.object_id = i.object_id
LEFT JOIN sys.data_spaces AS d ON d.data_space_id = i.data_space_id
WHERE i.object_id = @table AND i.index_id IN (0, 1)
GO
DECLARE @table int;
SELECT @table = o.object_id FROM sys.objects AS o JOIN sys.schemas AS s ON s.schema_id = o.schema_id
WHERE o.type IN ('U', 'V') AND s.name = @p1 AND o.name = @p2;
SELECT DISTINCT QUOTENAME(USER_NAME(grantee_principal_id)) AS denied FROM sys.database_permissions
WHERE state = 'D' AND permission_name IN ('SELECT', 'CONTROL') AND grantee_principal_id <> USER_ID()
  AND (class = 1 AND major_id = @table OR class = 3 AND major_id = SCHEMA_ID(OBJECT_SCHEMA_NAME(@table)))
ORDER BY 1
GO
DECLARE @table int;
SELECT @table = o.object_id FROM sys.objects AS o JOIN sys.schemas AS s ON s.schema_id = o.schema_id
WHERE o.type IN ('U', 'V') AND s.name = @p1 AND o.name = @p2;
SELECT DISTINCT QUOTENAME(USER_NAME(grantee_principal_id)) FROM sys.database_permissions
WHERE class = 1 AND major_id = @table AND minor_id = 0 AND permission_name = 'SELECT' AND state IN ('G', 'W')
  AND grantee_principal_id <> USER_ID()
  AND NOT EXISTS (SELECT 1 FROM sys.database_permissions WHERE state = 'D' AND permission_name IN ('SELECT', 'CONTROL')
    AND (class = 1 AND major_id = @table OR class = 3 AND major_id = SCHEMA_ID(OBJECT_SCHEMA_NAME(@table))))
GO
DECLARE @table int;
SELECT @table = o.object_id FROM sys.objects AS o JOIN sys.schemas AS s ON s.schema_id = o.schema_id
WHERE o.type IN ('U', 'V') AND s.name = @p1 AND o.name = @p2;
SELECT c.name, COALESCE(b.name, t.name), c.max_length, c.precision, c.scale, c.collation_name,
  c.is_nullable, c.is_identity, c.is_computed, c.generated_always_type, COALESCE(f.definition, d.definition), c.column_id, c.is_ansi_padded
FROM sys.columns AS c
JOIN sys.types AS t ON t.user_type_id = c.user_type_id
LEFT JOIN sys.types AS b ON b.user_type_id = t.system_type_id AND t.is_user_defined = 1
LEFT JOIN sys.computed_columns AS f ON f.object_id = c.object_id AND f.column_id = c.column_id
LEFT JOIN sys.default_constraints AS d ON d.object_id = c.default_object_id
WHERE c.object_id = @table AND c.is_column_set = 0
ORDER BY c.column_id
GO
DECLARE @table int;
SELECT @table = o.object_id FROM sys.objects AS o JOIN sys.schemas AS s ON s.schema_id = o.schema_id
WHERE o.type IN ('U', 'V') AND s.name = @p1 AND o.name = @p2;
SELECT f.name, s.name, o.name, c.name, r.name, CASE WHEN f.delete_referential_action = 1 THEN 1 ELSE 0 END
FROM sys.foreign_keys AS f
JOIN sys.tables AS o ON o.object_id = f.parent_object_id
JOIN sys.schemas AS s ON s.schema_id = o.schema_id
JOIN sys.foreign_key_columns AS k ON k.constraint_object_id = f.object_id
JOIN sys.columns AS c ON c.object_id = k.parent_object_id AND c.column_id = k.parent_column_id
JOIN sys.columns AS r ON r.object_id = k.referenced_object_id AND r.column_id = k.referenced_column_id
WHERE f.referenced_object_id = @table AND f.is_disabled = 0
ORDER BY s.name, o.name, f.name, k.constraint_column_id
GO
DECLARE @table int;
SELECT @table = o.object_id FROM sys.objects AS o JOIN sys.schemas AS s ON s.schema_id = o.schema_id
WHERE o.type IN ('U', 'V') AND s.name = @p1 AND o.name = @p2;
SELECT i.name, i.type, i.is_primary_key, i.filter_definition, c.name, k.is_descending_key, k.is_included_column,
  i.is_unique, LTRIM(COALESCE((SELECT CASE MAX(p.data_compression) WHEN 1 THEN ' WITH (DATA_COMPRESSION = ROW)' WHEN 2 THEN ' WITH (DATA_COMPRESSION = PAGE)'
    WHEN 4 THEN ' WITH (DATA_COMPRESSION = COLUMNSTORE_ARCHIVE)' END
  FROM sys.partitions AS p WHERE p.object_id = i.object_id AND p.index_id = i.index_id), '') + CASE WHEN d.type = 'FG' AND d.is_default = 0 THEN ' ON ' + QUOTENAME(d.name) COLLATE DATABASE_DEFAULT ELSE '' END)
FROM sys.indexes AS i
LEFT JOIN sys.data_spaces AS d ON d.data_space_id = i.data_space_id
JOIN sys.index_columns AS k ON k.object_id = i.object_id AND k.index_id = i.index_id
JOIN sys.columns AS c ON c.object_id = k.object_id AND c.column_id = k.column_id
WHERE i.object_id = @table AND i.type IN (1, 2, 5, 6) AND i.is_hypothetical = 0 AND i.is_disabled = 0
  AND (k.key_ordinal > 0 OR k.is_included_column = 1 OR i.type IN (5, 6))
ORDER BY i.type, i.index_id, k.key_ordinal, k.index_column_id
GO
DECLARE @table int;
SELECT @table = o.object_id FROM sys.objects AS o JOIN sys.schemas AS s ON s.schema_id = o.schema_id
WHERE o.type IN ('U', 'V') AND s.name = @p1 AND o.name = @p2;
SELECT name, CASE WHEN is_not_trusted = 0 AND is_disabled = 0 THEN 1 ELSE 0 END
FROM sys.check_constraints WHERE parent_object_id = @table
GO
DECLARE @table int;
SELECT @table = o.object_id FROM sys.objects AS o JOIN sys.schemas AS s ON s.schema_id = o.schema_id
WHERE o.type IN ('U', 'V') AND s.name = @p1 AND o.name = @p2;
SELECT name, OBJECT_SCHEMA_NAME(referenced_object_id), OBJECT_NAME(referenced_object_id),
  CASE WHEN delete_referential_action = 0 AND update_referential_action = 0 THEN 0 ELSE 1 END
FROM sys.foreign_keys WHERE parent_object_id = @table AND is_disabled = 0
ORDER BY name
GO
EXEC sp_releaseapplock @Resource = @p1, @LockOwner = 'Session'
GO
INSERT INTO #la_keys_1 SELECT [O'Neil$Sales [Header]]].[Company], [O'Neil$Sales [Header]]].[No_], 0 FROM [dbo].[O'Neil$Sales [Header]]] WHERE [O'Neil$Sales [Header]]].[Posting Date] >= CAST(@p1 AS date) AND [O'Neil$Sales [Header]]].[Posting Date] < CAST(@p2 AS date) AND NOT ([O'Neil$Sales [Header]]].[Posting Date] >= CAST(@p3 AS date) AND [O'Neil$Sales [Header]]].[Posting Date] < CAST(@p4 AS date)) AND ([Amount] = 0
) OPTION (RECOMPILE)
GO
INSERT INTO #la_keys_1 SELECT [O'Neil$Sales [Header]]].[Company], [O'Neil$Sales [Header]]].[No_], 0 FROM [dbo].[O'Neil$Sales [Header]]] WHERE [O'Neil$Sales [Header]]].[Posting Date] >= CAST(@p1 AS date) AND [O'Neil$Sales [Header]]].[Posting Date] < CAST(@p2 AS date) AND NOT ([O'Neil$Sales [Header]]].[Posting Date] >= CAST(@p3 AS date) AND [O'Neil$Sales [Header]]].[Posting Date] < CAST(@p4 AS date)) AND CASE WHEN [O'Neil$Sales [Header]]].[archived_at] <= CAST(@p5 AS datetime2(7)) THEN 1 ELSE 0 END = 0 OPTION (RECOMPILE)
GO
INSERT INTO #la_keys_1 SELECT [O'Neil$Sales [Header]]].[Company], [O'Neil$Sales [Header]]].[No_], 0 FROM [dbo].[O'Neil$Sales [Header]]] WHERE [O'Neil$Sales [Header]]].[Posting Date] >= CAST(@p1 AS date) AND [O'Neil$Sales [Header]]].[Posting Date] < CAST(@p2 AS date) AND NOT ([O'Neil$Sales [Header]]].[Posting Date] >= CAST(@p3 AS date) AND [O'Neil$Sales [Header]]].[Posting Date] < CAST(@p4 AS date)) AND [O'Neil$Sales [Header]]].[archived_at] <= CAST(@p5 AS datetime2(7)) OPTION (RECOMPILE)
GO
INSERT INTO #la_keys_1 SELECT [O'Neil$Sales [Header]]].[Company], [O'Neil$Sales [Header]]].[No_], 0 FROM [dbo].[O'Neil$Sales [Header]]] WHERE [O'Neil$Sales [Header]]].[Posting Date] >= CAST(@p1 AS date) AND [O'Neil$Sales [Header]]].[Posting Date] < CAST(@p2 AS date) AND NOT ([O'Neil$Sales [Header]]].[Posting Date] >= CAST(@p3 AS date) AND [O'Neil$Sales [Header]]].[Posting Date] < CAST(@p4 AS date)) OPTION (RECOMPILE)
GO
INSERT INTO #la_keys_2 SELECT [Sales Line].[Company], [Sales Line].[Document No_], [Sales Line].[Line], 1 FROM [dbo].[Sales Line] WHERE EXISTS (SELECT 1 FROM #la_keys_1 AS la_parent WHERE la_parent.[Company] = [Sales Line].[Company] AND la_parent.[No_] = [Sales Line].[Document No_])
GO
INSERT INTO [lakearchive].[account] (attempt, event, kind, archive_schema, archive_name, source_schema, source_table, root_schema, root_table, rule_name, selection, batch, row_count, row_hash) VALUES (@p1, @p2, @p3, @p4, @p5, @p4, @p6, @p4, @p6, @p7, @p8, CAST(@p9 AS bigint), CAST(@p10 AS bigint), CAST(@p11 AS bigint))
GO
INSERT INTO [lakearchive].[history] (token, rule_name, action, mode, source_table, status, scheduled, started_at, batches, rows_retired, rows_purged, rows_restored, rows_held) SELECT @p1, @p2, @p3, @p4, @p5, @p6, CAST(@p7 AS bit), CAST(@p8 AS datetimeoffset(6)), 0, 0, 0, 0, 0 WHERE NOT EXISTS (SELECT 1 FROM [lakearchive].[history] WHERE token = @p1)
GO
SELECT 1 FROM sys.objects WHERE schema_id = (SELECT schema_id FROM sys.schemas WHERE name = @p1) AND name = @p2
GO
SELECT 1 WHERE SERVERPROPERTY('Babelfish') IS NOT NULL
GO
SELECT CASE WHEN EXISTS (SELECT 1 FROM [lakearchive].[marks] AS la_marks WHERE (la_marks.source_table = @p1 OR LOWER(la_marks.rule_name) = LOWER(@p2))) THEN 1 ELSE 0 END
GO
SELECT CASE WHEN EXISTS (SELECT 1 FROM [lakearchive].[marks] AS la_marks WHERE LOWER(la_marks.rule_name) = LOWER(@p1)) THEN 1 ELSE 0 END
GO
SELECT CASE WHEN [Amount] = 0
THEN 1 ELSE 0 END FROM [dbo].[O'Neil$Sales [Header]]] WHERE 1 = 0
GO
SELECT CAST([Company] AS nvarchar(max)), [No_], [Posting Date], CAST([timestamp] AS varbinary(max)), [Amount], [Doubled], CAST([$systemId] AS char(36)), CAST([Note] AS nvarchar(max)), [archived_at] FROM #la_moved_1 AS [O'Neil$Sales [Header]]] WHERE [O'Neil$Sales [Header]]].[Posting Date] >= CAST(@p1 AS date) AND [O'Neil$Sales [Header]]].[Posting Date] < CAST(@p2 AS date)
GO
SELECT CAST([Company] AS nvarchar(max)), [No_], [Posting Date], CAST([timestamp] AS varbinary(max)), [Amount], [Doubled], CAST([$systemId] AS char(36)), CAST([Note] AS nvarchar(max)), [archived_at] FROM [dbo].[O'Neil$Sales [Header]]_2023] WHERE 1 = 1
GO
SELECT CAST([O'Neil$Sales [Header]]].[Company] AS nvarchar(max)), [O'Neil$Sales [Header]]].[No_] FROM [dbo].[O'Neil$Sales [Header]]] WHERE 1 = 0 AND (1 = 0 AND NOT (1 = 0) AND CASE WHEN [O'Neil$Sales [Header]]].[Posting Date] >= CAST(@p1 AS date) AND [O'Neil$Sales [Header]]].[Posting Date] < CAST(@p2 AS date) AND NOT ([O'Neil$Sales [Header]]].[Posting Date] >= CAST(@p3 AS date) AND [O'Neil$Sales [Header]]].[Posting Date] < CAST(@p4 AS date)) THEN 1 ELSE 0 END = 0 OR 1 = 0 AND NOT (1 = 0) AND CASE WHEN [O'Neil$Sales [Header]]].[Posting Date] >= CAST(@p1 AS date) AND [O'Neil$Sales [Header]]].[Posting Date] < CAST(@p2 AS date) AND NOT ([O'Neil$Sales [Header]]].[Posting Date] >= CAST(@p3 AS date) AND [O'Neil$Sales [Header]]].[Posting Date] < CAST(@p4 AS date)) THEN 1 ELSE 0 END = 0) AND NOT (1 = 0) ORDER BY [O'Neil$Sales [Header]]].[Company], [O'Neil$Sales [Header]]].[No_] OFFSET CAST(@p5 AS bigint) ROWS FETCH NEXT 1 ROWS ONLY OPTION (RECOMPILE)
GO
SELECT CAST([O'Neil$Sales [Header]]].[Company] AS nvarchar(max)), [O'Neil$Sales [Header]]].[No_] FROM [dbo].[O'Neil$Sales [Header]]] WHERE [O'Neil$Sales [Header]]].[Company] >= CAST(@p1 COLLATE Danish_Norwegian_CI_AS AS varchar(30)) AND ([O'Neil$Sales [Header]]].[Company] > CAST(@p1 COLLATE Danish_Norwegian_CI_AS AS varchar(30)) OR [O'Neil$Sales [Header]]].[No_] >= CAST(@p2 AS int)) ORDER BY [O'Neil$Sales [Header]]].[Company], [O'Neil$Sales [Header]]].[No_] OFFSET CAST(@p3 AS bigint) ROWS FETCH NEXT 1 ROWS ONLY OPTION (RECOMPILE)
GO
SELECT CAST([O'Neil$Sales [Header]]].[Company] AS nvarchar(max)), [O'Neil$Sales [Header]]].[No_] FROM [dbo].[O'Neil$Sales [Header]]] WHERE [O'Neil$Sales [Header]]].[Posting Date] >= CAST(@p1 AS date) AND [O'Neil$Sales [Header]]].[Posting Date] < CAST(@p2 AS date) AND NOT ([O'Neil$Sales [Header]]].[Posting Date] >= CAST(@p3 AS date) AND [O'Neil$Sales [Header]]].[Posting Date] < CAST(@p4 AS date)) AND ([Amount] = 0
) ORDER BY [O'Neil$Sales [Header]]].[Company], [O'Neil$Sales [Header]]].[No_] OFFSET CAST(@p5 AS bigint) ROWS FETCH NEXT 1 ROWS ONLY OPTION (RECOMPILE)
GO
SELECT CAST([O'Neil$Sales [Header]]].[Company] AS nvarchar(max)), [O'Neil$Sales [Header]]].[No_] FROM [dbo].[O'Neil$Sales [Header]]] WHERE [O'Neil$Sales [Header]]].[Posting Date] >= CAST(@p1 AS date) AND [O'Neil$Sales [Header]]].[Posting Date] < CAST(@p2 AS date) AND NOT ([O'Neil$Sales [Header]]].[Posting Date] >= CAST(@p3 AS date) AND [O'Neil$Sales [Header]]].[Posting Date] < CAST(@p4 AS date)) AND [O'Neil$Sales [Header]]].[archived_at] <= CAST(@p5 AS datetime2(7)) ORDER BY [O'Neil$Sales [Header]]].[Company], [O'Neil$Sales [Header]]].[No_] OFFSET CAST(@p6 AS bigint) ROWS FETCH NEXT 1 ROWS ONLY OPTION (RECOMPILE)
GO
SELECT CAST([O'Neil$Sales [Header]]].[Company] AS nvarchar(max)), [O'Neil$Sales [Header]]].[No_] FROM [dbo].[O'Neil$Sales [Header]]] WHERE [O'Neil$Sales [Header]]].[Posting Date] >= CAST(@p1 AS date) AND [O'Neil$Sales [Header]]].[Posting Date] < CAST(@p2 AS date) AND NOT ([O'Neil$Sales [Header]]].[Posting Date] >= CAST(@p3 AS date) AND [O'Neil$Sales [Header]]].[Posting Date] < CAST(@p4 AS date)) AND [O'Neil$Sales [Header]]].[archived_at] IS NULL ORDER BY [O'Neil$Sales [Header]]].[Company], [O'Neil$Sales [Header]]].[No_] OFFSET CAST(@p5 AS bigint) ROWS FETCH NEXT 1 ROWS ONLY OPTION (RECOMPILE)
GO
SELECT CAST([O'Neil$Sales [Header]]].[Company] AS nvarchar(max)), [O'Neil$Sales [Header]]].[No_] FROM [dbo].[O'Neil$Sales [Header]]] WHERE [O'Neil$Sales [Header]]].[Posting Date] >= CAST(@p1 AS date) AND [O'Neil$Sales [Header]]].[Posting Date] < CAST(@p2 AS date) AND NOT ([O'Neil$Sales [Header]]].[Posting Date] >= CAST(@p3 AS date) AND [O'Neil$Sales [Header]]].[Posting Date] < CAST(@p4 AS date)) ORDER BY [O'Neil$Sales [Header]]].[Company], [O'Neil$Sales [Header]]].[No_] OFFSET CAST(@p5 AS bigint) ROWS FETCH NEXT 1 ROWS ONLY OPTION (RECOMPILE)
GO
SELECT CAST([O'Neil$Sales [Header]]].[Company] AS nvarchar(max)), [O'Neil$Sales [Header]]].[No_] FROM [dbo].[O'Neil$Sales [Header]]] WHERE [O'Neil$Sales [Header]]].[Posting Date] >= CAST(@p1 AS date) AND [O'Neil$Sales [Header]]].[Posting Date] < CAST(@p2 AS date) ORDER BY [O'Neil$Sales [Header]]].[Company], [O'Neil$Sales [Header]]].[No_] OFFSET CAST(@p3 AS bigint) ROWS FETCH NEXT 1 ROWS ONLY OPTION (RECOMPILE)
GO
SELECT CAST([O'Neil$Sales [Header]]].[Posting Date] AS date), COUNT_BIG(*) FROM [dbo].[O'Neil$Sales [Header]]] WHERE [O'Neil$Sales [Header]]].[Posting Date] >= CAST(@p1 AS date) AND [O'Neil$Sales [Header]]].[Posting Date] < CAST(@p2 AS date) AND NOT ([O'Neil$Sales [Header]]].[Posting Date] >= CAST(@p3 AS date) AND [O'Neil$Sales [Header]]].[Posting Date] < CAST(@p4 AS date)) GROUP BY CAST([O'Neil$Sales [Header]]].[Posting Date] AS date) OPTION (RECOMPILE)
GO
SELECT CAST([O'Neil$Sales [Header]]_2023].[Company] AS nvarchar(max)), [O'Neil$Sales [Header]]_2023].[No_] FROM [dbo].[O'Neil$Sales [Header]]_2023] WHERE 1 = 1 ORDER BY [O'Neil$Sales [Header]]_2023].[Company], [O'Neil$Sales [Header]]_2023].[No_] OFFSET CAST(@p1 AS bigint) ROWS FETCH NEXT 1 ROWS ONLY OPTION (RECOMPILE)
GO
SELECT CAST([O'Neil$Sales [Header]]_2023].[Company] AS nvarchar(max)), [O'Neil$Sales [Header]]_2023].[No_] FROM [dbo].[O'Neil$Sales [Header]]_2023] WHERE [O'Neil$Sales [Header]]_2023].[Company] >= CAST(@p1 COLLATE Danish_Norwegian_CI_AS AS varchar(30)) AND ([O'Neil$Sales [Header]]_2023].[Company] > CAST(@p1 COLLATE Danish_Norwegian_CI_AS AS varchar(30)) OR [O'Neil$Sales [Header]]_2023].[No_] >= CAST(@p2 AS int)) ORDER BY [O'Neil$Sales [Header]]_2023].[Company], [O'Neil$Sales [Header]]_2023].[No_] OFFSET CAST(@p3 AS bigint) ROWS FETCH NEXT 1 ROWS ONLY OPTION (RECOMPILE)
GO
SELECT CAST([O'Neil$Sales [Header]]_archive].[Company] AS nvarchar(max)), [O'Neil$Sales [Header]]_archive].[No_] FROM [silver].[O'Neil$Sales [Header]]_archive] WHERE [O'Neil$Sales [Header]]_archive].[Company] >= CAST(@p1 COLLATE Danish_Norwegian_CI_AS AS varchar(30)) AND ([O'Neil$Sales [Header]]_archive].[Company] > CAST(@p1 COLLATE Danish_Norwegian_CI_AS AS varchar(30)) OR [O'Neil$Sales [Header]]_archive].[No_] >= CAST(@p2 AS int)) ORDER BY [O'Neil$Sales [Header]]_archive].[Company], [O'Neil$Sales [Header]]_archive].[No_] OFFSET CAST(@p3 AS bigint) ROWS FETCH NEXT 1 ROWS ONLY OPTION (RECOMPILE)
GO
SELECT CAST([O'Neil$Sales [Header]]_archive].[Company] AS nvarchar(max)), [O'Neil$Sales [Header]]_archive].[No_] FROM [silver].[O'Neil$Sales [Header]]_archive] WHERE [O'Neil$Sales [Header]]_archive].[lakearchive_sealed_at] IS NOT NULL ORDER BY [O'Neil$Sales [Header]]_archive].[Company], [O'Neil$Sales [Header]]_archive].[No_] OFFSET CAST(@p1 AS bigint) ROWS FETCH NEXT 1 ROWS ONLY OPTION (RECOMPILE)
GO
SELECT CAST([Sales Line].[Company] AS nvarchar(max)), [Sales Line].[Document No_], [Sales Line].[Line] FROM [dbo].[Sales Line] WHERE 1 = 0 AND 1 = 0 AND NOT (1 = 0) AND NOT (EXISTS (SELECT 1 FROM [dbo].[O'Neil$Sales [Header]]] AS la_parent WHERE la_parent.[Company] = [Sales Line].[Company] AND la_parent.[No_] = [Sales Line].[Document No_] AND la_parent.[archived_at] IS NOT NULL)) ORDER BY [Sales Line].[Company], [Sales Line].[Document No_], [Sales Line].[Line] OFFSET CAST(@p1 AS bigint) ROWS FETCH NEXT 1 ROWS ONLY OPTION (RECOMPILE)
GO
SELECT CAST([Sales Line].[Company] AS nvarchar(max)), [Sales Line].[Document No_], [Sales Line].[Line] FROM [dbo].[Sales Line] WHERE [Sales Line].[Company] >= CAST(@p1 COLLATE Danish_Norwegian_CI_AS AS varchar(30)) AND ([Sales Line].[Company] > CAST(@p1 COLLATE Danish_Norwegian_CI_AS AS varchar(30)) OR [Sales Line].[Document No_] >= CAST(@p2 AS int) AND ([Sales Line].[Document No_] > CAST(@p2 AS int) OR [Sales Line].[Line] >= CAST(@p3 AS smallint))) ORDER BY [Sales Line].[Company], [Sales Line].[Document No_], [Sales Line].[Line] OFFSET CAST(@p4 AS bigint) ROWS FETCH NEXT 1 ROWS ONLY OPTION (RECOMPILE)
GO
SELECT CAST([Sales Line].[Company] AS nvarchar(max)), [Sales Line].[Document No_], [Sales Line].[Line] FROM [dbo].[Sales Line] WHERE [Sales Line].[archived_at] IS NULL AND EXISTS (SELECT 1 FROM [dbo].[O'Neil$Sales [Header]]] AS la_parent WHERE la_parent.[Company] = [Sales Line].[Company] AND la_parent.[No_] = [Sales Line].[Document No_] AND la_parent.[archived_at] IS NOT NULL) ORDER BY [Sales Line].[Company], [Sales Line].[Document No_], [Sales Line].[Line] OFFSET CAST(@p1 AS bigint) ROWS FETCH NEXT 1 ROWS ONLY OPTION (RECOMPILE)
GO
SELECT COUNT_BIG(*) FROM [dbo].[O'Neil$Sales [Header]]] WHERE 1 = 0 AND (1 = 0 AND NOT (1 = 0) AND CASE WHEN [O'Neil$Sales [Header]]].[Posting Date] >= CAST(@p1 AS date) AND [O'Neil$Sales [Header]]].[Posting Date] < CAST(@p2 AS date) AND NOT ([O'Neil$Sales [Header]]].[Posting Date] >= CAST(@p3 AS date) AND [O'Neil$Sales [Header]]].[Posting Date] < CAST(@p4 AS date)) THEN 1 ELSE 0 END = 0 OR 1 = 0 AND NOT (1 = 0) AND CASE WHEN [O'Neil$Sales [Header]]].[Posting Date] >= CAST(@p1 AS date) AND [O'Neil$Sales [Header]]].[Posting Date] < CAST(@p2 AS date) AND NOT ([O'Neil$Sales [Header]]].[Posting Date] >= CAST(@p3 AS date) AND [O'Neil$Sales [Header]]].[Posting Date] < CAST(@p4 AS date)) THEN 1 ELSE 0 END = 0) AND NOT (1 = 0)
GO
SELECT COUNT_BIG(*) FROM [dbo].[O'Neil$Sales [Header]]] WHERE 1 = 0 AND [O'Neil$Sales [Header]]].[archived_at] <= CAST(@p1 AS datetime2(7)) AND CASE WHEN [O'Neil$Sales [Header]]].[Posting Date] >= CAST(@p2 AS date) AND [O'Neil$Sales [Header]]].[Posting Date] < CAST(@p3 AS date) AND NOT ([O'Neil$Sales [Header]]].[Posting Date] >= CAST(@p4 AS date) AND [O'Neil$Sales [Header]]].[Posting Date] < CAST(@p5 AS date)) THEN 1 ELSE 0 END = 0
GO
SELECT COUNT_BIG(*) FROM [dbo].[O'Neil$Sales [Header]]] WHERE EXISTS (SELECT 1 FROM #la_keys_1 AS la_key WHERE la_key.[Company] = [O'Neil$Sales [Header]]].[Company] AND la_key.[No_] = [O'Neil$Sales [Header]]].[No_])
GO
SELECT COUNT_BIG(*) FROM [dbo].[O'Neil$Sales [Header]]] WHERE EXISTS (SELECT 1 FROM #la_keys_1 AS la_key WHERE la_key.[Company] = [O'Neil$Sales [Header]]].[Company] AND la_key.[No_] = [O'Neil$Sales [Header]]].[No_]) AND [O'Neil$Sales [Header]]].[archived_at] IS NULL
GO
SELECT COUNT_BIG(*) FROM [dbo].[O'Neil$Sales [Header]]] WHERE [O'Neil$Sales [Header]]].[Posting Date] >= CAST(@p1 AS date) AND [O'Neil$Sales [Header]]].[Posting Date] < CAST(@p2 AS date) AND ([Amount] = 0
)
GO
SELECT COUNT_BIG(*) FROM [dbo].[O'Neil$Sales [Header]]] WHERE [O'Neil$Sales [Header]]].[Posting Date] >= CAST(@p1 AS date) AND [O'Neil$Sales [Header]]].[Posting Date] < CAST(@p2 AS date) AND NOT ([O'Neil$Sales [Header]]].[Posting Date] >= CAST(@p3 AS date) AND [O'Neil$Sales [Header]]].[Posting Date] < CAST(@p4 AS date))
GO
SELECT COUNT_BIG(*) FROM [dbo].[O'Neil$Sales [Header]]] WHERE [O'Neil$Sales [Header]]].[Posting Date] >= CAST(@p1 AS date) AND [O'Neil$Sales [Header]]].[Posting Date] < CAST(@p2 AS date) AND NOT ([O'Neil$Sales [Header]]].[Posting Date] >= CAST(@p3 AS date) AND [O'Neil$Sales [Header]]].[Posting Date] < CAST(@p4 AS date)) AND ([Amount] = 0
)
GO
SELECT COUNT_BIG(*) FROM [dbo].[O'Neil$Sales [Header]]] WHERE [O'Neil$Sales [Header]]].[Posting Date] >= CAST(@p1 AS date) AND [O'Neil$Sales [Header]]].[Posting Date] < CAST(@p2 AS date) AND NOT ([O'Neil$Sales [Header]]].[Posting Date] >= CAST(@p3 AS date) AND [O'Neil$Sales [Header]]].[Posting Date] < CAST(@p4 AS date)) AND [O'Neil$Sales [Header]]].[archived_at] <= CAST(@p5 AS datetime2(7))
GO
SELECT COUNT_BIG(*) FROM [dbo].[O'Neil$Sales [Header]]] WHERE [O'Neil$Sales [Header]]].[Posting Date] >= CAST(@p1 AS date) AND [O'Neil$Sales [Header]]].[Posting Date] < CAST(@p2 AS date) AND NOT ([O'Neil$Sales [Header]]].[Posting Date] >= CAST(@p3 AS date) AND [O'Neil$Sales [Header]]].[Posting Date] < CAST(@p4 AS date)) AND [O'Neil$Sales [Header]]].[archived_at] IS NULL
GO
SELECT COUNT_BIG(*) FROM [dbo].[O'Neil$Sales [Header]]] WHERE [O'Neil$Sales [Header]]].[archived_at] IS NOT NULL AND NOT (1 = 0)
GO
SELECT COUNT_BIG(*) FROM [dbo].[O'Neil$Sales [Header]]_2023] WHERE 1 = 1
GO
SELECT COUNT_BIG(*) FROM [dbo].[Sales Line] WHERE 1 = 0 AND 1 = 0 AND NOT (1 = 0) AND NOT (EXISTS (SELECT 1 FROM [dbo].[O'Neil$Sales [Header]]] AS la_parent WHERE la_parent.[Company] = [Sales Line].[Company] AND la_parent.[No_] = [Sales Line].[Document No_] AND la_parent.[archived_at] IS NOT NULL))
GO
SELECT COUNT_BIG(*) FROM [dbo].[Sales Line] WHERE EXISTS (SELECT 1 FROM #la_keys_2 AS la_key WHERE la_key.[Company] = [Sales Line].[Company] AND la_key.[Document No_] = [Sales Line].[Document No_] AND la_key.[Line] = [Sales Line].[Line])
GO
SELECT COUNT_BIG(*) FROM [dbo].[Sales Line] WHERE EXISTS (SELECT 1 FROM #la_keys_2 AS la_key WHERE la_key.[Company] = [Sales Line].[Company] AND la_key.[Document No_] = [Sales Line].[Document No_] AND la_key.[Line] = [Sales Line].[Line]) AND [Sales Line].[archived_at] IS NULL
GO
SELECT COUNT_BIG(*) FROM [dbo].[Sales Line] WHERE [Sales Line].[archived_at] IS NOT NULL AND NOT (1 = 0)
GO
SELECT COUNT_BIG(*) FROM [dbo].[Sales Line] WHERE [Sales Line].[archived_at] IS NULL AND EXISTS (SELECT 1 FROM [dbo].[O'Neil$Sales [Header]]] AS la_parent WHERE la_parent.[Company] = [Sales Line].[Company] AND la_parent.[No_] = [Sales Line].[Document No_] AND la_parent.[archived_at] IS NOT NULL)
GO
SELECT COUNT_BIG(*) FROM [silver].[O'Neil$Sales [Header]]_archive] WHERE [O'Neil$Sales [Header]]_archive].[lakearchive_sealed_at] IS NOT NULL
GO
SELECT DB_NAME(), CAST(SERVERPROPERTY('EngineEdition') AS int), CASE WHEN SERVERPROPERTY('Babelfish') IS NULL THEN 0 ELSE 1 END
GO
SELECT MAX(CASE WHEN [Company] IS NULL THEN 1 ELSE 0 END), MAX(CASE WHEN [Posting Date] IS NULL THEN 1 ELSE 0 END), MAX(CASE WHEN [Amount] IS NULL THEN 1 ELSE 0 END) FROM [dbo].[O'Neil$Sales [Header]]_2023] WHERE 1 = 1
GO
SELECT MAX(CASE WHEN [Company] IS NULL THEN 1 ELSE 0 END), MAX(CASE WHEN [Posting Date] IS NULL THEN 1 ELSE 0 END), MAX(CASE WHEN [Amount] IS NULL THEN 1 ELSE 0 END) FROM [silver].[O'Neil$Sales [Header]]_archive] WHERE [O'Neil$Sales [Header]]_archive].[lakearchive_sealed_at] IS NOT NULL
GO
SELECT [version] FROM [lakearchive].[format]
GO
SELECT attempt, batch, event, archive_schema, archive_name, row_hash FROM [lakearchive].[pending] ORDER BY id
GO
SELECT event, kind, archive_schema, archive_name, source_schema, source_table, root_schema, root_table, rule_name, selection, SUM(row_count), SUM(CAST(row_hash AS decimal(38, 0))) FROM [lakearchive].[account] GROUP BY event, kind, archive_schema, archive_name, source_schema, source_table, root_schema, root_table, rule_name, selection ORDER BY MAX(id)
GO
SELECT id, token, rule_name, action, mode, source_table, cutoff, scheduled, status, started_at, finished_at, batches, rows_retired, rows_purged, rows_restored, rows_held, message FROM [lakearchive].[history] WHERE LOWER(rule_name) = LOWER(@p1) AND rows_retired > 0 ORDER BY id DESC OFFSET 0 ROWS FETCH NEXT 1 ROWS ONLY
GO
SELECT id, token, rule_name, action, mode, source_table, cutoff, scheduled, status, started_at, finished_at, batches, rows_retired, rows_purged, rows_restored, rows_held, message FROM [lakearchive].[history] WHERE status = @p1 ORDER BY id DESC
GO
SELECT kind, schema_name, object_name, source_database, source_schema, source_table, detail, (SELECT layout FROM [lakearchive].[layouts] AS la_layout WHERE la_layout.id = la_object.id) FROM [lakearchive].[objects] AS la_object ORDER BY detail, id
GO
SELECT layout FROM [lakearchive].[layouts] WHERE id = @p1
GO
SELECT name FROM sys.tables WHERE schema_id = (SELECT schema_id FROM sys.schemas WHERE name = @p1) AND LOWER(LEFT(name, LEN(@p2))) = LOWER(@p2) ORDER BY name
GO
SELECT s.name, o.name, CASE WHEN o.type = 'V' THEN 1 ELSE 0 END
FROM sys.objects AS o JOIN sys.schemas AS s ON s.schema_id = o.schema_id
WHERE o.type IN ('U', 'V') AND LOWER(o.name) = LOWER(@p1) AND LOWER(s.name) = LOWER(@p2)
ORDER BY s.name, o.name
GO
SELECT s.name, o.name, CASE WHEN o.type = 'V' THEN 1 ELSE 0 END
FROM sys.objects AS o JOIN sys.schemas AS s ON s.schema_id = o.schema_id
WHERE o.type IN ('U', 'V') AND LOWER(o.name) = LOWER(@p1) AND s.name = COALESCE(OBJECT_SCHEMA_NAME(OBJECT_ID(@p2)), SCHEMA_NAME())
ORDER BY s.name, o.name
GO
SELECT schema_id FROM sys.schemas WHERE name = @p1
GO
SET TRANSACTION ISOLATION LEVEL READ COMMITTED; SET XACT_ABORT ON; SET NOCOUNT OFF; SET ARITHABORT ON; SET DEADLOCK_PRIORITY LOW; SET LOCK_TIMEOUT 400
GO
UPDATE [lakearchive].[history] SET batches = CAST(@p1 AS bigint), rows_retired = CAST(@p2 AS bigint), rows_purged = CAST(@p3 AS bigint), rows_restored = CAST(@p3 AS bigint), status = @p4, message = NULLIF(@p5, ''), cutoff = CAST(@p6 AS date) WHERE token = @p7
GO
UPDATE [lakearchive].[history] SET finished_at = CAST(@p1 AS datetimeoffset(6)), rows_held = CAST(@p2 AS bigint), status = @p3, message = NULLIF(@p4, ''), cutoff = CAST(@p5 AS date) WHERE token = @p6
GO
