-- source []
BEGIN TRANSACTION
GO
-- source ["" "found" "period" "dbo" "O'Neil$Sales [Header]_2023" "O'Neil$Sales [Header]" "0" "7" "3889364060564463993"]
INSERT INTO [lakearchive].[account] (attempt, event, kind, archive_schema, archive_name, source_schema, source_table, root_schema, root_table, rule_name, selection, batch, row_count, row_hash) VALUES (@p1, @p2, @p3, @p4, @p5, @p4, @p6, @p4, @p6, @p1, @p1, CAST(@p7 AS bigint), CAST(@p8 AS bigint), CAST(@p9 AS bigint))
GO
-- source []
COMMIT
GO
-- source []
BEGIN TRANSACTION
GO
-- source []
ALTER TABLE [dbo].[O'Neil$Sales [Header]]_2023] ALTER COLUMN [Note] ADD MASKED WITH (FUNCTION = N'default()')
GO
-- source []
ALTER VIEW [dbo].[O'Neil$Sales [Header]]_all] AS
SELECT [Company], [No_], [Posting Date], [timestamp], [Amount], [Doubled], [$systemId], [Note], [archived_at] FROM [dbo].[O'Neil$Sales [Header]]]
UNION ALL
SELECT [Company], [No_], [Posting Date], [timestamp], [Amount], [Doubled], [$systemId], [Note], [archived_at] FROM [dbo].[O'Neil$Sales [Header]]_2023]
GO
-- source []
COMMIT
GO
-- source []
CREATE TABLE #la_keys_1 ([Company] varchar(30) COLLATE Danish_Norwegian_CI_AS NULL, [No_] int NULL, [la_step] bigint NULL)
GO
-- source []
CREATE TABLE #la_back_2 ([Company] varchar(30) COLLATE Danish_Norwegian_CI_AS NULL, [No_] int NULL, [Posting Date] datetime NULL, [Amount] decimal(38,20) NULL, [$systemId] uniqueidentifier NULL, [Note] nvarchar(max) COLLATE Latin1_General_CI_AS NULL, [archived_at] datetime2(7) NULL)
GO
-- source []
BEGIN TRANSACTION
GO
-- source []
TRUNCATE TABLE #la_keys_1
GO
-- source ["Århus" "10"]
INSERT INTO #la_keys_1 SELECT [O'Neil$Sales [Header]]_2023].[Company], [O'Neil$Sales [Header]]_2023].[No_], 0 FROM [dbo].[O'Neil$Sales [Header]]_2023] WITH (UPDLOCK) WHERE [O'Neil$Sales [Header]]_2023].[Company] >= CAST(@p1 COLLATE Danish_Norwegian_CI_AS AS varchar(30)) AND ([O'Neil$Sales [Header]]_2023].[Company] > CAST(@p1 COLLATE Danish_Norwegian_CI_AS AS varchar(30)) OR [O'Neil$Sales [Header]]_2023].[No_] >= CAST(@p2 AS int)) OPTION (RECOMPILE)
GO
-- source []
TRUNCATE TABLE #la_back_2
GO
-- source []
INSERT INTO #la_back_2 ([Company], [No_], [Posting Date], [Amount], [$systemId], [Note], [archived_at]) SELECT [Company], [No_], [Posting Date], [Amount], [$systemId], [Note], [archived_at] FROM [dbo].[O'Neil$Sales [Header]]_2023] WHERE EXISTS (SELECT 1 FROM #la_keys_1 AS la_key WHERE la_key.[Company] = [O'Neil$Sales [Header]]_2023].[Company] AND la_key.[No_] = [O'Neil$Sales [Header]]_2023].[No_])
GO
-- source []
DECLARE @inserted bigint;
SET IDENTITY_INSERT [dbo].[O'Neil$Sales [Header]]] ON;
INSERT INTO [dbo].[O'Neil$Sales [Header]]] ([Company], [No_], [Posting Date], [Amount], [$systemId], [Note], [archived_at])
SELECT [Company], [No_], [Posting Date], [Amount], [$systemId], [Note], [archived_at] FROM #la_back_2 WHERE NOT EXISTS (SELECT 1 FROM [dbo].[O'Neil$Sales [Header]]] WHERE [O'Neil$Sales [Header]]].[Company] = #la_back_2.[Company] AND [O'Neil$Sales [Header]]].[No_] = #la_back_2.[No_]);
SET @inserted = @@ROWCOUNT;
SET IDENTITY_INSERT [dbo].[O'Neil$Sales [Header]]] OFF;
SELECT @inserted, 0
GO
-- source []
SELECT REPLACE(CAST([Company] AS nvarchar(max)) COLLATE Latin1_General_BIN2, NCHAR(65533), NCHAR(65533) + NCHAR(65532)), [No_], [Posting Date], [Amount], CAST([$systemId] AS char(36)), REPLACE(CAST([Note] AS nvarchar(max)) COLLATE Latin1_General_BIN2, NCHAR(65533), NCHAR(65533) + NCHAR(65532)), [archived_at] FROM #la_back_2
GO
-- source []
SELECT REPLACE(CAST([Company] AS nvarchar(max)) COLLATE Latin1_General_BIN2, NCHAR(65533), NCHAR(65533) + NCHAR(65532)), [No_], [Posting Date], [Amount], CAST([$systemId] AS char(36)), REPLACE(CAST([Note] AS nvarchar(max)) COLLATE Latin1_General_BIN2, NCHAR(65533), NCHAR(65533) + NCHAR(65532)), [archived_at] FROM [dbo].[O'Neil$Sales [Header]]] WHERE EXISTS (SELECT 1 FROM #la_back_2 AS la_key WHERE la_key.[Company] = [O'Neil$Sales [Header]]].[Company] AND la_key.[No_] = [O'Neil$Sales [Header]]].[No_])
GO
-- source []
DELETE FROM [dbo].[O'Neil$Sales [Header]]_2023] WHERE EXISTS (SELECT 1 FROM #la_keys_1 AS la_key WHERE la_key.[Company] = [O'Neil$Sales [Header]]_2023].[Company] AND la_key.[No_] = [O'Neil$Sales [Header]]_2023].[No_]);
SELECT @@ROWCOUNT
GO
-- source []
COMMIT
GO
-- source []
BEGIN TRANSACTION
GO
-- source []
ALTER VIEW [dbo].[O'Neil$Sales [Header]]_all] AS
SELECT [Company], [No_], [Posting Date], [timestamp], [Amount], [Doubled], [$systemId], [Note], [archived_at] FROM [dbo].[O'Neil$Sales [Header]]]
UNION ALL
SELECT [Company], [No_], [Posting Date], [timestamp], [Amount], [Doubled], [$systemId], [Note], [archived_at] FROM [dbo].[O'Neil$Sales [Header]]] WHERE 1 = 0
GO
-- source []
ALTER TABLE [dbo].[O'Neil$Sales [Header]]_2023] ADD CONSTRAINT lakearchive_empty_a33e1bb581896e37 CHECK (1 = 0)
GO
-- source []
DROP TABLE [dbo].[O'Neil$Sales [Header]]_2023]
GO
-- source []
COMMIT
GO
