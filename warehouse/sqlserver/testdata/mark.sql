-- source []
BEGIN TRANSACTION
GO
-- source []
COMMIT
GO
-- source []
BEGIN TRANSACTION
GO
-- source []
COMMIT
GO
-- source []
CREATE TABLE #la_keys_2 ([Company] varchar(30) COLLATE Danish_Norwegian_CI_AS NULL, [Document No_] int NULL, [Line] smallint NULL, [la_step] bigint NULL)
GO
-- source []
BEGIN TRANSACTION
GO
-- source []
TRUNCATE TABLE #la_keys_2
GO
-- source ["Århus" "10" "990" "1753-01-02" "2024-06-15" "1900-01-01" "1900-01-02"]
INSERT INTO #la_keys_1 SELECT [O'Neil$Sales [Header]]].[Company], [O'Neil$Sales [Header]]].[No_], 0 FROM [dbo].[O'Neil$Sales [Header]]] WITH (UPDLOCK) WHERE [O'Neil$Sales [Header]]].[Company] = CAST(@p1 COLLATE Danish_Norwegian_CI_AS AS varchar(30)) AND [O'Neil$Sales [Header]]].[No_] >= CAST(@p2 AS int) AND [O'Neil$Sales [Header]]].[No_] <= CAST(@p3 AS int) AND CASE WHEN 1 = 0 AND (1 = 0 AND NOT (1 = 0) AND CASE WHEN [O'Neil$Sales [Header]]].[Posting Date] >= CAST(@p4 AS date) AND [O'Neil$Sales [Header]]].[Posting Date] < CAST(@p5 AS date) AND NOT ([O'Neil$Sales [Header]]].[Posting Date] >= CAST(@p6 AS date) AND [O'Neil$Sales [Header]]].[Posting Date] < CAST(@p7 AS date)) THEN 1 ELSE 0 END = 0 OR 1 = 0 AND NOT (1 = 0) AND CASE WHEN [O'Neil$Sales [Header]]].[Posting Date] >= CAST(@p4 AS date) AND [O'Neil$Sales [Header]]].[Posting Date] < CAST(@p5 AS date) AND NOT ([O'Neil$Sales [Header]]].[Posting Date] >= CAST(@p6 AS date) AND [O'Neil$Sales [Header]]].[Posting Date] < CAST(@p7 AS date)) THEN 1 ELSE 0 END = 0) AND NOT (1 = 0) THEN 1 ELSE 0 END = 1 OPTION (RECOMPILE)
GO
-- source []
INSERT INTO #la_keys_2 SELECT [Sales Line].[Company], [Sales Line].[Document No_], [Sales Line].[Line], 1 FROM [dbo].[Sales Line] WITH (UPDLOCK, HOLDLOCK) WHERE EXISTS (SELECT 1 FROM #la_keys_1 AS la_parent WHERE la_parent.[Company] = [Sales Line].[Company] AND la_parent.[No_] = [Sales Line].[Document No_]) AND 1 = 0
GO
-- source []
UPDATE [dbo].[Sales Line] SET [archived_at] = NULL WHERE EXISTS (SELECT 1 FROM #la_keys_2 AS la_key WHERE la_key.[Company] = [Sales Line].[Company] AND la_key.[Document No_] = [Sales Line].[Document No_] AND la_key.[Line] = [Sales Line].[Line]);
SELECT @@ROWCOUNT
GO
-- source []
UPDATE [dbo].[O'Neil$Sales [Header]]] SET [archived_at] = NULL WHERE EXISTS (SELECT 1 FROM #la_keys_1 AS la_key WHERE la_key.[Company] = [O'Neil$Sales [Header]]].[Company] AND la_key.[No_] = [O'Neil$Sales [Header]]].[No_]);
SELECT @@ROWCOUNT
GO
-- source []
COMMIT
GO
-- source []
BEGIN TRANSACTION
GO
-- source ["Århus" "10" "1"]
INSERT INTO #la_keys_2 SELECT [Sales Line].[Company], [Sales Line].[Document No_], [Sales Line].[Line], 0 FROM [dbo].[Sales Line] WITH (UPDLOCK) WHERE [Sales Line].[Company] = CAST(@p1 COLLATE Danish_Norwegian_CI_AS AS varchar(30)) AND [Sales Line].[Document No_] = CAST(@p2 AS int) AND [Sales Line].[Line] >= CAST(@p3 AS smallint) AND [Sales Line].[Line] <= CAST(@p3 AS smallint) AND CASE WHEN 1 = 0 AND 1 = 0 AND NOT (1 = 0) AND NOT (EXISTS (SELECT 1 FROM [dbo].[O'Neil$Sales [Header]]] AS la_parent WHERE la_parent.[Company] = [Sales Line].[Company] AND la_parent.[No_] = [Sales Line].[Document No_] AND la_parent.[archived_at] IS NOT NULL)) THEN 1 ELSE 0 END = 1 OPTION (RECOMPILE)
GO
-- source []
COMMIT
GO
-- source ["dbo.[O'Neil$Sales [Header]]]" "sales" "3fc8f6bc57659ba2" "2026-06-15T12:00:00+00:00"]
INSERT INTO [lakearchive].[marks] (source_table, rule_name, selection, marked_at) VALUES (@p1, @p2, @p3, CAST(@p4 AS datetimeoffset(6)))
GO
-- source []
CREATE TABLE #la_stage_3 ([Company] varchar(30) COLLATE Danish_Norwegian_CI_AS NULL, [No_] int NULL, [Posting Date] datetime NULL, [timestamp] binary(8) NULL, [Amount] decimal(38,20) NULL, [Doubled] decimal(38,18) NULL, [$systemId] uniqueidentifier NULL, [Note] nvarchar(max) COLLATE Latin1_General_CI_AS NULL, [archived_at] datetime2(7) NULL)
GO
-- source []
CREATE TABLE #la_stage_4 ([Company] varchar(30) COLLATE Danish_Norwegian_CI_AS NULL, [Document No_] int NULL, [Line] smallint NULL, [Picture] image NULL, [Details] xml NULL, [archived_at] datetimeoffset(7) NULL)
GO
-- source []
BEGIN TRANSACTION
GO
-- source ["Århus" "10" "1"]
INSERT INTO #la_keys_2 SELECT [Sales Line].[Company], [Sales Line].[Document No_], [Sales Line].[Line], 0 FROM [dbo].[Sales Line] WITH (UPDLOCK) WHERE [Sales Line].[Company] = CAST(@p1 COLLATE Danish_Norwegian_CI_AS AS varchar(30)) AND [Sales Line].[Document No_] = CAST(@p2 AS int) AND [Sales Line].[Line] >= CAST(@p3 AS smallint) AND [Sales Line].[Line] <= CAST(@p3 AS smallint) AND CASE WHEN [Sales Line].[archived_at] IS NULL AND EXISTS (SELECT 1 FROM [dbo].[O'Neil$Sales [Header]]] AS la_parent WHERE la_parent.[Company] = [Sales Line].[Company] AND la_parent.[No_] = [Sales Line].[Document No_] AND la_parent.[archived_at] IS NOT NULL) THEN 1 ELSE 0 END = 1 OPTION (RECOMPILE)
GO
-- source []
TRUNCATE TABLE #la_stage_3
GO
-- source []
INSERT INTO #la_stage_3 ([Company], [No_], [Posting Date], [timestamp], [Amount], [Doubled], [$systemId], [Note], [archived_at]) SELECT [Company], [No_], [Posting Date], [timestamp], [Amount], [Doubled], [$systemId], [Note], [archived_at] FROM [dbo].[O'Neil$Sales [Header]]] WITH (UPDLOCK) WHERE EXISTS (SELECT 1 FROM #la_keys_1 AS la_key WHERE la_key.[Company] = [O'Neil$Sales [Header]]].[Company] AND la_key.[No_] = [O'Neil$Sales [Header]]].[No_])
GO
-- source []
SELECT REPLACE(CAST([Company] AS nvarchar(max)) COLLATE Latin1_General_BIN2, NCHAR(65533), NCHAR(65533) + NCHAR(65532)), [No_], [Posting Date], CAST([timestamp] AS varbinary(max)), [Amount], [Doubled], CAST([$systemId] AS char(36)), REPLACE(CAST([Note] AS nvarchar(max)) COLLATE Latin1_General_BIN2, NCHAR(65533), NCHAR(65533) + NCHAR(65532)), [archived_at] FROM [dbo].[O'Neil$Sales [Header]]] WITH (UPDLOCK) WHERE EXISTS (SELECT 1 FROM #la_keys_1 AS la_key WHERE la_key.[Company] = [O'Neil$Sales [Header]]].[Company] AND la_key.[No_] = [O'Neil$Sales [Header]]].[No_])
GO
-- source ["2026-06-15T12:00:00" "0" "sales"]
DECLARE @inserted bigint;
INSERT INTO [silver].[O'Neil$Sales [Header]]_archive] ([Company], [No_], [Posting Date], [timestamp], [Amount], [Doubled], [$systemId], [Note], [archived_at], [lakearchive_sealed_at], [lakearchive_batch], [lakearchive_rule])
SELECT [Company], [No_], [Posting Date], [timestamp], [Amount], [Doubled], [$systemId], [Note], CAST(@p1 AS datetime2(7)), NULL, CAST(@p2 AS bigint), @p3 FROM #la_stage_3 AS la_new WHERE NOT EXISTS (SELECT 1 FROM [silver].[O'Neil$Sales [Header]]_archive] AS la_old WHERE la_old.[Company] = la_new.[Company] AND la_old.[No_] = la_new.[No_]);
SET @inserted = @@ROWCOUNT;
SELECT @inserted, 0
GO
-- source []
TRUNCATE TABLE #la_stage_4
GO
-- source []
INSERT INTO #la_stage_4 ([Company], [Document No_], [Line], [Picture], [Details], [archived_at]) SELECT [Company], [Document No_], [Line], [Picture], [Details], [archived_at] FROM [dbo].[Sales Line] WITH (UPDLOCK) WHERE EXISTS (SELECT 1 FROM #la_keys_2 AS la_key WHERE la_key.[Company] = [Sales Line].[Company] AND la_key.[Document No_] = [Sales Line].[Document No_] AND la_key.[Line] = [Sales Line].[Line])
GO
-- source []
SELECT REPLACE(CAST([Company] AS nvarchar(max)) COLLATE Latin1_General_BIN2, NCHAR(65533), NCHAR(65533) + NCHAR(65532)), [Document No_], [Line], CAST([Picture] AS varbinary(max)), REPLACE(CONVERT(nvarchar(max), [Details]) COLLATE Latin1_General_BIN2, NCHAR(65533), NCHAR(65533) + NCHAR(65532)), [archived_at] FROM [dbo].[Sales Line] WITH (UPDLOCK) WHERE EXISTS (SELECT 1 FROM #la_keys_2 AS la_key WHERE la_key.[Company] = [Sales Line].[Company] AND la_key.[Document No_] = [Sales Line].[Document No_] AND la_key.[Line] = [Sales Line].[Line])
GO
-- source ["2026-06-15T12:00:00+00:00" "0" "sales"]
DECLARE @inserted bigint;
INSERT INTO [silver].[Sales Line_archive] ([Company], [Document No_], [Line], [Picture], [Details], [archived_at], [lakearchive_sealed_at], [lakearchive_batch], [lakearchive_rule])
SELECT [Company], [Document No_], [Line], [Picture], [Details], CAST(@p1 AS datetimeoffset(7)), NULL, CAST(@p2 AS bigint), @p3 FROM #la_stage_4 AS la_new WHERE NOT EXISTS (SELECT 1 FROM [silver].[Sales Line_archive] AS la_old WHERE la_old.[Company] = la_new.[Company] AND la_old.[Document No_] = la_new.[Document No_] AND la_old.[Line] = la_new.[Line]);
SET @inserted = @@ROWCOUNT;
SELECT @inserted, 0
GO
-- source []
SELECT REPLACE(CAST([Company] AS nvarchar(max)) COLLATE Latin1_General_BIN2, NCHAR(65533), NCHAR(65533) + NCHAR(65532)), [No_], [Posting Date], CAST([timestamp] AS varbinary(max)), [Amount], [Doubled], CAST([$systemId] AS char(36)), REPLACE(CAST([Note] AS nvarchar(max)) COLLATE Latin1_General_BIN2, NCHAR(65533), NCHAR(65533) + NCHAR(65532)), NULL FROM (SELECT [Company] AS la_key_0, [No_] AS la_key_1 FROM #la_stage_3) AS la_key JOIN [silver].[O'Neil$Sales [Header]]_archive] ON la_key.[la_key_0] = [O'Neil$Sales [Header]]_archive].[Company] AND la_key.[la_key_1] = [O'Neil$Sales [Header]]_archive].[No_]
GO
-- source []
SELECT REPLACE(CAST([Company] AS nvarchar(max)) COLLATE Latin1_General_BIN2, NCHAR(65533), NCHAR(65533) + NCHAR(65532)), [Document No_], [Line], CAST([Picture] AS varbinary(max)), REPLACE(CONVERT(nvarchar(max), [Details]) COLLATE Latin1_General_BIN2, NCHAR(65533), NCHAR(65533) + NCHAR(65532)), NULL FROM (SELECT [Company] AS la_key_0, [Document No_] AS la_key_1, [Line] AS la_key_2 FROM #la_stage_4) AS la_key JOIN [silver].[Sales Line_archive] ON la_key.[la_key_0] = [Sales Line_archive].[Company] AND la_key.[la_key_1] = [Sales Line_archive].[Document No_] AND la_key.[la_key_2] = [Sales Line_archive].[Line]
GO
-- source ["2026-06-15T12:00:00+00:00"]
UPDATE [dbo].[Sales Line] SET [archived_at] = CAST(@p1 AS datetimeoffset(7)) WHERE EXISTS (SELECT 1 FROM #la_keys_2 AS la_key WHERE la_key.[Company] = [Sales Line].[Company] AND la_key.[Document No_] = [Sales Line].[Document No_] AND la_key.[Line] = [Sales Line].[Line]);
SELECT @@ROWCOUNT
GO
-- source ["2026-06-15T12:00:00"]
UPDATE [dbo].[O'Neil$Sales [Header]]] SET [archived_at] = CAST(@p1 AS datetime2(7)) WHERE EXISTS (SELECT 1 FROM #la_keys_1 AS la_key WHERE la_key.[Company] = [O'Neil$Sales [Header]]].[Company] AND la_key.[No_] = [O'Neil$Sales [Header]]].[No_]);
SELECT @@ROWCOUNT
GO
-- source []
COMMIT
GO
-- source []
BEGIN TRANSACTION
GO
-- source ["Århus" "10" "990" "1753-01-02" "2024-06-15" "1900-01-01" "1900-01-02"]
INSERT INTO #la_keys_1 SELECT [O'Neil$Sales [Header]]].[Company], [O'Neil$Sales [Header]]].[No_], 0 FROM [dbo].[O'Neil$Sales [Header]]] WITH (UPDLOCK) WHERE [O'Neil$Sales [Header]]].[Company] = CAST(@p1 COLLATE Danish_Norwegian_CI_AS AS varchar(30)) AND [O'Neil$Sales [Header]]].[No_] >= CAST(@p2 AS int) AND [O'Neil$Sales [Header]]].[No_] <= CAST(@p3 AS int) AND CASE WHEN [O'Neil$Sales [Header]]].[Posting Date] >= CAST(@p4 AS date) AND [O'Neil$Sales [Header]]].[Posting Date] < CAST(@p5 AS date) AND NOT ([O'Neil$Sales [Header]]].[Posting Date] >= CAST(@p6 AS date) AND [O'Neil$Sales [Header]]].[Posting Date] < CAST(@p7 AS date)) AND [O'Neil$Sales [Header]]].[archived_at] IS NULL THEN 1 ELSE 0 END = 1 OPTION (RECOMPILE)
GO
-- source []
INSERT INTO #la_keys_2 SELECT [Sales Line].[Company], [Sales Line].[Document No_], [Sales Line].[Line], 1 FROM [dbo].[Sales Line] WITH (UPDLOCK, HOLDLOCK) WHERE EXISTS (SELECT 1 FROM #la_keys_1 AS la_parent WHERE la_parent.[Company] = [Sales Line].[Company] AND la_parent.[No_] = [Sales Line].[Document No_]) AND [Sales Line].[archived_at] IS NULL
GO
-- source []
COMMIT
GO
-- source []
BEGIN TRANSACTION
GO
-- source ["Århus" "10" "990" "1753-01-02" "2024-06-15" "1900-01-01" "1900-01-02" "2026-06-15T11:00:00"]
INSERT INTO #la_keys_1 SELECT [O'Neil$Sales [Header]]].[Company], [O'Neil$Sales [Header]]].[No_], 0 FROM [dbo].[O'Neil$Sales [Header]]] WITH (UPDLOCK) WHERE [O'Neil$Sales [Header]]].[Company] = CAST(@p1 COLLATE Danish_Norwegian_CI_AS AS varchar(30)) AND [O'Neil$Sales [Header]]].[No_] >= CAST(@p2 AS int) AND [O'Neil$Sales [Header]]].[No_] <= CAST(@p3 AS int) AND CASE WHEN [O'Neil$Sales [Header]]].[Posting Date] >= CAST(@p4 AS date) AND [O'Neil$Sales [Header]]].[Posting Date] < CAST(@p5 AS date) AND NOT ([O'Neil$Sales [Header]]].[Posting Date] >= CAST(@p6 AS date) AND [O'Neil$Sales [Header]]].[Posting Date] < CAST(@p7 AS date)) AND [O'Neil$Sales [Header]]].[archived_at] <= CAST(@p8 AS datetime2(7)) THEN 1 ELSE 0 END = 1 OPTION (RECOMPILE)
GO
-- source []
INSERT INTO #la_keys_2 SELECT [Sales Line].[Company], [Sales Line].[Document No_], [Sales Line].[Line], 1 FROM [dbo].[Sales Line] WITH (UPDLOCK, HOLDLOCK) WHERE EXISTS (SELECT 1 FROM #la_keys_1 AS la_parent WHERE la_parent.[Company] = [Sales Line].[Company] AND la_parent.[No_] = [Sales Line].[Document No_])
GO
-- source ["2026-06-15T11:00:00+00:00"]
DELETE FROM #la_keys_2 WHERE EXISTS (SELECT 1 FROM [dbo].[Sales Line] WHERE [Sales Line].[Company] = #la_keys_2.[Company] AND [Sales Line].[Document No_] = #la_keys_2.[Document No_] AND [Sales Line].[Line] = #la_keys_2.[Line] AND CASE WHEN [Sales Line].[archived_at] <= CAST(@p1 AS datetimeoffset(7)) THEN 1 ELSE 0 END = 0)
GO
-- source ["0"]
DELETE FROM [silver].[O'Neil$Sales [Header]]_archive] WHERE [lakearchive_sealed_at] IS NULL AND CASE WHEN [lakearchive_batch] = CAST(@p1 AS bigint) THEN 1 ELSE 0 END = 0 AND EXISTS (SELECT 1 FROM #la_stage_3 AS la_key WHERE la_key.[Company] = [O'Neil$Sales [Header]]_archive].[Company] AND la_key.[No_] = [O'Neil$Sales [Header]]_archive].[No_])
GO
-- source ["2026-06-15T12:00:00+00:00" "0" "sales"]
DECLARE @inserted bigint;
INSERT INTO [silver].[O'Neil$Sales [Header]]_archive] ([Company], [No_], [Posting Date], [timestamp], [Amount], [Doubled], [$systemId], [Note], [archived_at], [lakearchive_sealed_at], [lakearchive_batch], [lakearchive_rule])
SELECT [Company], [No_], [Posting Date], [timestamp], [Amount], [Doubled], [$systemId], [Note], [archived_at], CAST(@p1 AS datetimeoffset(6)), CAST(@p2 AS bigint), @p3 FROM #la_stage_3 AS la_new WHERE NOT EXISTS (SELECT 1 FROM [silver].[O'Neil$Sales [Header]]_archive] AS la_old WHERE la_old.[Company] = la_new.[Company] AND la_old.[No_] = la_new.[No_]);
SET @inserted = @@ROWCOUNT;
SELECT @inserted, 0
GO
-- source ["0"]
DELETE FROM [silver].[Sales Line_archive] WHERE [lakearchive_sealed_at] IS NULL AND CASE WHEN [lakearchive_batch] = CAST(@p1 AS bigint) THEN 1 ELSE 0 END = 0 AND EXISTS (SELECT 1 FROM #la_stage_4 AS la_key WHERE la_key.[Company] = [Sales Line_archive].[Company] AND la_key.[Document No_] = [Sales Line_archive].[Document No_] AND la_key.[Line] = [Sales Line_archive].[Line])
GO
-- source ["2026-06-15T12:00:00+00:00" "0" "sales"]
DECLARE @inserted bigint;
INSERT INTO [silver].[Sales Line_archive] ([Company], [Document No_], [Line], [Picture], [Details], [archived_at], [lakearchive_sealed_at], [lakearchive_batch], [lakearchive_rule])
SELECT [Company], [Document No_], [Line], [Picture], [Details], [archived_at], CAST(@p1 AS datetimeoffset(6)), CAST(@p2 AS bigint), @p3 FROM #la_stage_4 AS la_new WHERE NOT EXISTS (SELECT 1 FROM [silver].[Sales Line_archive] AS la_old WHERE la_old.[Company] = la_new.[Company] AND la_old.[Document No_] = la_new.[Document No_] AND la_old.[Line] = la_new.[Line]);
SET @inserted = @@ROWCOUNT;
SELECT @inserted, 0
GO
-- source []
SELECT REPLACE(CAST([Company] AS nvarchar(max)) COLLATE Latin1_General_BIN2, NCHAR(65533), NCHAR(65533) + NCHAR(65532)), [No_], [Posting Date], CAST([timestamp] AS varbinary(max)), [Amount], [Doubled], CAST([$systemId] AS char(36)), REPLACE(CAST([Note] AS nvarchar(max)) COLLATE Latin1_General_BIN2, NCHAR(65533), NCHAR(65533) + NCHAR(65532)), [archived_at] FROM (SELECT [Company] AS la_key_0, [No_] AS la_key_1 FROM #la_stage_3) AS la_key JOIN [silver].[O'Neil$Sales [Header]]_archive] ON la_key.[la_key_0] = [O'Neil$Sales [Header]]_archive].[Company] AND la_key.[la_key_1] = [O'Neil$Sales [Header]]_archive].[No_]
GO
-- source []
SELECT REPLACE(CAST([Company] AS nvarchar(max)) COLLATE Latin1_General_BIN2, NCHAR(65533), NCHAR(65533) + NCHAR(65532)), [Document No_], [Line], CAST([Picture] AS varbinary(max)), REPLACE(CONVERT(nvarchar(max), [Details]) COLLATE Latin1_General_BIN2, NCHAR(65533), NCHAR(65533) + NCHAR(65532)), [archived_at] FROM (SELECT [Company] AS la_key_0, [Document No_] AS la_key_1, [Line] AS la_key_2 FROM #la_stage_4) AS la_key JOIN [silver].[Sales Line_archive] ON la_key.[la_key_0] = [Sales Line_archive].[Company] AND la_key.[la_key_1] = [Sales Line_archive].[Document No_] AND la_key.[la_key_2] = [Sales Line_archive].[Line]
GO
-- source []
DELETE FROM [dbo].[Sales Line] WHERE EXISTS (SELECT 1 FROM #la_keys_2 AS la_key WHERE la_key.[Company] = [Sales Line].[Company] AND la_key.[Document No_] = [Sales Line].[Document No_] AND la_key.[Line] = [Sales Line].[Line]);
SELECT @@ROWCOUNT
GO
-- source []
DELETE FROM [dbo].[O'Neil$Sales [Header]]] WHERE EXISTS (SELECT 1 FROM #la_keys_1 AS la_key WHERE la_key.[Company] = [O'Neil$Sales [Header]]].[Company] AND la_key.[No_] = [O'Neil$Sales [Header]]].[No_]);
SELECT @@ROWCOUNT
GO
-- source []
COMMIT
GO
