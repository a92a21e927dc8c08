SELECT COUNT_BIG(*) FROM [dbo].[Ledger] WHERE [Ledger].[Posted] >= CAST(@p1 AS date) AND [Ledger].[Posted] < CAST(@p2 AS date) AND NOT ([Ledger].[Posted] >= CAST(@p3 AS date) AND [Ledger].[Posted] < CAST(@p4 AS date))
GO
SELECT [Ledger].[No] FROM [dbo].[Ledger] WHERE [Ledger].[Posted] >= CAST(@p1 AS date) AND [Ledger].[Posted] < CAST(@p2 AS date) AND NOT ([Ledger].[Posted] >= CAST(@p3 AS date) AND [Ledger].[Posted] < CAST(@p4 AS date)) ORDER BY [Ledger].[No] OFFSET CAST(@p5 AS bigint) ROWS FETCH NEXT 1 ROWS ONLY OPTION (RECOMPILE)
GO
SELECT [Ledger].[No] FROM [dbo].[Ledger] WHERE [Ledger].[No] >= CAST(@p1 AS int) ORDER BY [Ledger].[No] OFFSET CAST(@p2 AS bigint) ROWS FETCH NEXT 1 ROWS ONLY OPTION (RECOMPILE)
GO
SELECT [No], [Posted], [Amount], [Open], [Weight], CAST([Id] AS char(36)), CAST([Version] AS varbinary(max)), REPLACE(CAST([Note] AS nvarchar(max)) COLLATE Latin1_General_BIN2, NCHAR(65533), NCHAR(65533) + NCHAR(65532)), [Fine], [Local], [Universal] FROM [dbo].[Ledger] WHERE [Ledger].[No] >= CAST(N'7' AS int) AND CASE WHEN [Ledger].[Posted] >= CAST(N'1753-01-02' AS date) AND [Ledger].[Posted] < CAST(N'2025-06-15' AS date) AND NOT ([Ledger].[Posted] >= CAST(N'1900-01-01' AS date) AND [Ledger].[Posted] < CAST(N'1900-01-02' AS date)) THEN 1 ELSE 0 END = 1
GO
INSERT INTO [lakearchive].[transfers] (transfer, batch, detail) SELECT CAST(@p1 AS bigint), CAST(@p2 AS bigint), @p3 WHERE NOT EXISTS (SELECT 1 FROM [lakearchive].[transfers] WHERE transfer = CAST(@p1 AS bigint) AND batch = CAST(@p2 AS bigint))
GO
CREATE TABLE #la_keys_1 ([No] int NULL, [la_step] bigint NULL)
GO
CREATE TABLE #la_changed_2 ([No] int NULL)
GO
TRUNCATE TABLE #la_keys_1
GO
INSERT INTO #la_keys_1 SELECT [Ledger].[No], 0 FROM [dbo].[Ledger] WITH (UPDLOCK) WHERE [Ledger].[No] >= CAST(@p1 AS int) AND CASE WHEN [Ledger].[Posted] >= CAST(@p2 AS date) AND [Ledger].[Posted] < CAST(@p3 AS date) AND NOT ([Ledger].[Posted] >= CAST(@p4 AS date) AND [Ledger].[Posted] < CAST(@p5 AS date)) THEN 1 ELSE 0 END = 1 OPTION (RECOMPILE)
GO
SELECT [No], [Posted], [Amount], [Open], [Weight], CAST([Id] AS char(36)), CAST([Version] AS varbinary(max)), REPLACE(CAST([Note] AS nvarchar(max)) COLLATE Latin1_General_BIN2, NCHAR(65533), NCHAR(65533) + NCHAR(65532)), [Fine], [Local], [Universal] FROM [dbo].[Ledger] WITH (UPDLOCK) WHERE EXISTS (SELECT 1 FROM #la_keys_1 AS la_key WHERE la_key.[No] = [Ledger].[No])
GO
DELETE FROM [dbo].[Ledger] WHERE EXISTS (SELECT 1 FROM #la_keys_1 AS la_key WHERE la_key.[No] = [Ledger].[No]);
SELECT @@ROWCOUNT
GO
UPDATE [lakearchive].[transfers] SET detail = @p1 WHERE transfer = CAST(@p2 AS bigint) AND batch = CAST(@p3 AS bigint) AND detail = @p1
GO
UPDATE [lakearchive].[transfers] SET detail = @p1 WHERE transfer = CAST(@p2 AS bigint) AND batch = CAST(@p3 AS bigint)
GO
SELECT batch, detail FROM [lakearchive].[transfers] WHERE transfer = CAST(@p1 AS bigint) AND batch <> 0
GO
CREATE TABLE #la_stored_1 ([No] int NULL, [Posted] datetime NULL, [Amount] decimal(18,5) NULL, [Open] bit NULL, [Weight] real NULL, [Id] uniqueidentifier NULL, [Version] binary(8) NULL, [Note] nvarchar(max) COLLATE Latin1_General_CI_AS NULL, [Fine] datetime2(7) NULL, [Local] datetimeoffset(7) NULL, [Universal] datetimeoffset(7) NULL, [lakearchive_number] bigint NOT NULL, PRIMARY KEY ([lakearchive_number]))
GO
TRUNCATE TABLE #la_stored_1;
CREATE TABLE #la_raw (c1 nvarchar(64) NULL, c2 nvarchar(64) NULL, c3 nvarchar(64) NULL, c4 nvarchar(64) NULL, c5 nvarchar(64) NULL, c6 nvarchar(64) NULL, c7 varbinary(max) NULL, c8 nvarchar(max) NULL, c9 nvarchar(64) NULL, c10 nvarchar(64) NULL, c11 nvarchar(64) NULL, c12 nvarchar(64) NULL)
GO
INSERT INTO #la_stored_1 ([No], [Posted], [Amount], [Open], [Weight], [Id], [Version], [Note], [Fine], [Local], [Universal], [lakearchive_number]) SELECT CAST(c1 AS int), CAST(c2 AS datetime), CAST(c3 AS decimal(18,5)), CAST(c4 AS bit), CAST(c5 AS real), CAST(c6 AS uniqueidentifier), c7, c8, CAST(c9 AS datetime2(7)), CAST(c10 AS datetimeoffset(7)), CAST(c11 AS datetimeoffset(7)), CAST(c12 AS bigint) FROM #la_raw;
DROP TABLE #la_raw
GO
SELECT [No], [Posted], [Amount], [Open], [Weight], CAST([Id] AS char(36)), CAST([Version] AS varbinary(max)), REPLACE(CAST([Note] AS nvarchar(max)) COLLATE Latin1_General_BIN2, NCHAR(65533), NCHAR(65533) + NCHAR(65532)), [Fine], [Local], [Universal], [lakearchive_number] FROM #la_stored_1
GO
SELECT COUNT_BIG(*) FROM [#la_stored_1] WHERE 1 = 1
GO
SELECT [#la_stored_1].[lakearchive_number] FROM [#la_stored_1] WHERE 1 = 1 ORDER BY [#la_stored_1].[lakearchive_number] OFFSET CAST(@p1 AS bigint) ROWS FETCH NEXT 1 ROWS ONLY OPTION (RECOMPILE)
GO
SELECT [#la_stored_1].[lakearchive_number] FROM [#la_stored_1] WHERE [#la_stored_1].[lakearchive_number] >= CAST(@p1 AS bigint) ORDER BY [#la_stored_1].[lakearchive_number] OFFSET CAST(@p2 AS bigint) ROWS FETCH NEXT 1 ROWS ONLY OPTION (RECOMPILE)
GO
CREATE TABLE #la_keys_2 ([lakearchive_number] bigint NULL, [la_step] bigint NULL)
GO
CREATE TABLE #la_back_3 ([No] int NULL, [Posted] datetime NULL, [Amount] decimal(18,5) NULL, [Open] bit NULL, [Weight] real NULL, [Id] uniqueidentifier NULL, [Note] nvarchar(max) COLLATE Latin1_General_CI_AS NULL, [Fine] datetime2(7) NULL, [Local] datetimeoffset(7) NULL, [Universal] datetimeoffset(7) NULL)
GO
TRUNCATE TABLE #la_keys_2
GO
INSERT INTO #la_keys_2 SELECT [#la_stored_1].[lakearchive_number], 0 FROM [#la_stored_1] WHERE [#la_stored_1].[lakearchive_number] >= CAST(@p1 AS bigint) OPTION (RECOMPILE)
GO
TRUNCATE TABLE #la_back_3
GO
INSERT INTO #la_back_3 ([No], [Posted], [Amount], [Open], [Weight], [Id], [Note], [Fine], [Local], [Universal]) SELECT [No], [Posted], [Amount], [Open], [Weight], [Id], [Note], [Fine], [Local], [Universal] FROM [#la_stored_1] WHERE lakearchive_number IN (SELECT min(lakearchive_number) FROM [#la_stored_1] WHERE EXISTS (SELECT 1 FROM #la_keys_2 AS la_key WHERE la_key.[lakearchive_number] = [#la_stored_1].[lakearchive_number]) GROUP BY [No], CASE WHEN [No] IS NULL THEN lakearchive_number END)
GO
SELECT MAX(CASE WHEN [No] IS NULL THEN 1 ELSE 0 END), MAX(CASE WHEN [Posted] IS NULL THEN 1 ELSE 0 END) FROM #la_back_3
GO
DECLARE @inserted bigint;
SET IDENTITY_INSERT [dbo].[Ledger] ON;
INSERT INTO [dbo].[Ledger] ([No], [Posted], [Amount], [Open], [Weight], [Id], [Note], [Fine], [Local], [Universal])
SELECT [No], [Posted], [Amount], [Open], [Weight], [Id], [Note], [Fine], [Local], [Universal] FROM #la_back_3 WHERE NOT EXISTS (SELECT 1 FROM [dbo].[Ledger] WHERE [Ledger].[No] = #la_back_3.[No]);
SET @inserted = @@ROWCOUNT;
SET IDENTITY_INSERT [dbo].[Ledger] OFF;
SELECT @inserted, 0
GO
SELECT [No], [Posted], [Amount], [Open], [Weight], CAST([Id] AS char(36)), REPLACE(CAST([Note] AS nvarchar(max)) COLLATE Latin1_General_BIN2, NCHAR(65533), NCHAR(65533) + NCHAR(65532)), [Fine], [Local], [Universal] FROM #la_back_3
GO
SELECT [No], [Posted], [Amount], [Open], [Weight], CAST([Id] AS char(36)), REPLACE(CAST([Note] AS nvarchar(max)) COLLATE Latin1_General_BIN2, NCHAR(65533), NCHAR(65533) + NCHAR(65532)), [Fine], [Local], [Universal] FROM [dbo].[Ledger] WHERE EXISTS (SELECT 1 FROM #la_back_3 AS la_key WHERE la_key.[No] = [Ledger].[No])
GO
DELETE FROM [#la_stored_1] WHERE lakearchive_number IN (SELECT min(lakearchive_number) FROM [#la_stored_1] WHERE EXISTS (SELECT 1 FROM #la_keys_2 AS la_key WHERE la_key.[lakearchive_number] = [#la_stored_1].[lakearchive_number]) GROUP BY [No], CASE WHEN [No] IS NULL THEN lakearchive_number END)
GO
SELECT lakearchive_number FROM #la_keys_2 ORDER BY 1
GO
DROP TABLE [#la_stored_1]
GO
SELECT CAST([Ledger].[Posted] AS date), COUNT_BIG(*) FROM [dbo].[Ledger] WHERE [Ledger].[Posted] >= CAST(@p1 AS date) AND [Ledger].[Posted] < CAST(@p2 AS date) AND NOT ([Ledger].[Posted] >= CAST(@p3 AS date) AND [Ledger].[Posted] < CAST(@p4 AS date)) GROUP BY CAST([Ledger].[Posted] AS date) OPTION (RECOMPILE)
GO
SELECT [No], [Posted], [Amount], [Open], [Weight], CAST([Id] AS char(36)), CAST([Version] AS varbinary(max)), REPLACE(CAST([Note] AS nvarchar(max)) COLLATE Latin1_General_BIN2, NCHAR(65533), NCHAR(65533) + NCHAR(65532)), [Fine], [Local], [Universal] FROM [dbo].[Ledger] WHERE [Ledger].[Posted] >= CAST(N'1753-01-02' AS date) AND [Ledger].[Posted] < CAST(N'9999-12-31' AS date) AND NOT ([Ledger].[Posted] >= CAST(N'1900-01-01' AS date) AND [Ledger].[Posted] < CAST(N'1900-01-02' AS date)) AND CASE WHEN [Ledger].[Posted] >= CAST(N'1753-01-02' AS date) AND [Ledger].[Posted] < CAST(N'2025-06-15' AS date) AND NOT ([Ledger].[Posted] >= CAST(N'1900-01-01' AS date) AND [Ledger].[Posted] < CAST(N'1900-01-02' AS date)) THEN 1 ELSE 0 END = 1
GO
CREATE TABLE #la_deleted_1 ([No] int NULL, [Posted] datetime NULL, [Amount] decimal(18,5) NULL, [Open] bit NULL, [Weight] real NULL, [Id] uniqueidentifier NULL, [Version] binary(8) NULL, [Note] nvarchar(max) COLLATE Latin1_General_CI_AS NULL, [Fine] datetime2(7) NULL, [Local] datetimeoffset(7) NULL, [Universal] datetimeoffset(7) NULL)
GO
CREATE TABLE #la_moved_2 ([No] int NULL, [Posted] datetime NULL, [Amount] decimal(18,5) NULL, [Open] bit NULL, [Weight] real NULL, [Id] uniqueidentifier NULL, [Version] binary(8) NULL, [Note] nvarchar(max) COLLATE Latin1_General_CI_AS NULL, [Fine] datetime2(7) NULL, [Local] datetimeoffset(7) NULL, [Universal] datetimeoffset(7) NULL)
GO
TRUNCATE TABLE #la_deleted_1
GO
DECLARE @deleted bigint, @inserted0 bigint;
TRUNCATE TABLE #la_moved_2;
DELETE FROM [dbo].[Ledger]
OUTPUT DELETED.[No], DELETED.[Posted], DELETED.[Amount], DELETED.[Open], DELETED.[Weight], DELETED.[Id], DELETED.[Version], DELETED.[Note], DELETED.[Fine], DELETED.[Local], DELETED.[Universal] INTO #la_moved_2 ([No], [Posted], [Amount], [Open], [Weight], [Id], [Version], [Note], [Fine], [Local], [Universal])
WHERE [Ledger].[Posted] >= CAST(@p1 AS date) AND [Ledger].[Posted] < CAST(@p2 AS date) AND NOT ([Ledger].[Posted] >= CAST(@p3 AS date) AND [Ledger].[Posted] < CAST(@p4 AS date)) AND CASE WHEN [Ledger].[Posted] >= CAST(@p1 AS date) AND [Ledger].[Posted] < CAST(@p5 AS date) AND NOT ([Ledger].[Posted] >= CAST(@p3 AS date) AND [Ledger].[Posted] < CAST(@p4 AS date)) THEN 1 ELSE 0 END = 1 OPTION (RECOMPILE);
SET @deleted = @@ROWCOUNT;
INSERT INTO #la_deleted_1 ([No], [Posted], [Amount], [Open], [Weight], [Id], [Version], [Note], [Fine], [Local], [Universal])
SELECT [No], [Posted], [Amount], [Open], [Weight], [Id], [Version], [Note], [Fine], [Local], [Universal] FROM #la_moved_2 AS [Ledger] WHERE 1 = 1;
SET @inserted0 = @@ROWCOUNT;
SELECT @deleted, @inserted0, 0
GO
SELECT [No], [Posted], [Amount], [Open], [Weight], CAST([Id] AS char(36)), CAST([Version] AS varbinary(max)), REPLACE(CAST([Note] AS nvarchar(max)) COLLATE Latin1_General_BIN2, NCHAR(65533), NCHAR(65533) + NCHAR(65532)), [Fine], [Local], [Universal] FROM #la_deleted_1
GO
INSERT INTO #la_back_3 ([No], [Posted], [Amount], [Open], [Weight], [Id], [Note], [Fine], [Local], [Universal]) SELECT [No], [Posted], [Amount], [Open], [Weight], [Id], [Note], [Fine], [Local], [Universal] FROM [#la_stored_1] WHERE EXISTS (SELECT 1 FROM #la_keys_2 AS la_key WHERE la_key.[lakearchive_number] = [#la_stored_1].[lakearchive_number])
GO
DECLARE @inserted bigint;
SET IDENTITY_INSERT [dbo].[Ledger] ON;
INSERT INTO [dbo].[Ledger] ([No], [Posted], [Amount], [Open], [Weight], [Id], [Note], [Fine], [Local], [Universal])
SELECT [No], [Posted], [Amount], [Open], [Weight], [Id], [Note], [Fine], [Local], [Universal] FROM #la_back_3 WHERE 1 = 1;
SET @inserted = @@ROWCOUNT;
SET IDENTITY_INSERT [dbo].[Ledger] OFF;
SELECT @inserted, 0
GO
DELETE FROM [#la_stored_1] WHERE EXISTS (SELECT 1 FROM #la_keys_2 AS la_key WHERE la_key.[lakearchive_number] = [#la_stored_1].[lakearchive_number])
GO
