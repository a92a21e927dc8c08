-- source []
BEGIN TRANSACTION
GO
-- source []
COMMIT
GO
-- source []
CREATE SCHEMA [silver] AUTHORIZATION dbo
GO
-- source []
BEGIN TRANSACTION
GO
-- source []
CREATE TABLE [silver].[O'Neil$Sales [Header]]_archive] (
  [Company] varchar(30) COLLATE Danish_Norwegian_CI_AS NOT NULL,
  [No_] int NOT NULL,
  [Posting Date] datetime NULL,
  [timestamp] binary(8) NULL,
  [Amount] decimal(38,20) NULL,
  [Doubled] decimal(38,18) NULL,
  [$systemId] uniqueidentifier NULL,
  [Note] nvarchar(max) COLLATE Latin1_General_CI_AS MASKED WITH (FUNCTION = N'default()') NULL,
  [archived_at] datetime2(7) NULL,
  [lakearchive_sealed_at] datetimeoffset(6) NULL,
  [lakearchive_batch] bigint NULL,
  [lakearchive_rule] nvarchar(256) NULL,
  CONSTRAINT lakearchive_key_8e7c0928487dc45d PRIMARY KEY ([Company], [No_])
)
GO
-- source ["lakearchive_object_d216219fd0b30301" "copy" "silver" "O'Neil$Sales [Header]_archive" "" "dbo" "O'Neil$Sales [Header]"]
INSERT INTO [lakearchive].[objects] (id, kind, schema_name, object_name, source_database, source_schema, source_table, detail) VALUES (@p1, @p2, @p3, @p4, @p5, @p6, @p7, @p5)
GO
-- source []
CREATE VIEW [silver].[O'Neil$Sales [Header]]] AS
SELECT [Company], [No_], [Posting Date], [timestamp], [Amount], [Doubled], [$systemId], [Note], [archived_at] FROM [dbo].[O'Neil$Sales [Header]]]
UNION ALL
SELECT la_copy.[Company], la_copy.[No_], la_copy.[Posting Date], la_copy.[timestamp], la_copy.[Amount], la_copy.[Doubled], la_copy.[$systemId], la_copy.[Note], la_copy.[archived_at] FROM [silver].[O'Neil$Sales [Header]]_archive] AS la_copy
WHERE la_copy.[lakearchive_sealed_at] IS NOT NULL AND NOT EXISTS (SELECT 1 FROM [dbo].[O'Neil$Sales [Header]]] AS la_live WHERE la_live.[Company] = la_copy.[Company] AND la_live.[No_] = la_copy.[No_] AND (la_live.[Posting Date] = la_copy.[Posting Date] OR la_copy.[Posting Date] IS NULL) AND (la_live.[Amount] = la_copy.[Amount] OR la_copy.[Amount] IS NULL) AND (CAST(la_live.[$systemId] AS char(36)) = CAST(la_copy.[$systemId] AS char(36)) OR la_copy.[$systemId] IS NULL AND la_live.[$systemId] IS NULL) AND (CAST(la_live.[Note] AS nvarchar(max)) = CAST(la_copy.[Note] AS nvarchar(max)) OR la_copy.[Note] IS NULL AND la_live.[Note] IS NULL))
GO
-- source []
GRANT SELECT ON [silver].[O'Neil$Sales [Header]]] TO [analysts]
GO
-- source ["lakearchive_object_7a6cb05b7daba5f1" "view" "silver" "O'Neil$Sales [Header]" "" "dbo" "lakearchive_view_4a009d4cdc4d4fde"]
INSERT INTO [lakearchive].[objects] (id, kind, schema_name, object_name, source_database, source_schema, source_table, detail) VALUES (@p1, @p2, @p3, @p4, @p5, @p6, @p4, @p7)
GO
-- source []
CREATE TABLE [silver].[Sales Line_archive] (
  [Company] varchar(30) COLLATE Danish_Norwegian_CI_AS NOT NULL,
  [Document No_] int NOT NULL,
  [Line] smallint NOT NULL,
  [Picture] image NULL,
  [Details] xml NULL,
  [archived_at] datetimeoffset(7) NULL,
  [lakearchive_sealed_at] datetimeoffset(6) NULL,
  [lakearchive_batch] bigint NULL,
  [lakearchive_rule] nvarchar(256) NULL,
  CONSTRAINT lakearchive_key_80b98d40cfbd3a34 PRIMARY KEY ([Company], [Document No_], [Line])
)
GO
-- source []
DENY SELECT ON [silver].[Sales Line_archive] TO [interns]
GO
-- source []
CREATE VIEW [silver].[Sales Line] AS
SELECT [Company], [Document No_], [Line], [Picture], [Details], [archived_at] FROM [dbo].[Sales Line]
UNION ALL
SELECT la_copy.[Company], la_copy.[Document No_], la_copy.[Line], la_copy.[Picture], la_copy.[Details], la_copy.[archived_at] FROM [silver].[Sales Line_archive] AS la_copy
WHERE la_copy.[lakearchive_sealed_at] IS NOT NULL AND NOT EXISTS (SELECT 1 FROM [dbo].[Sales Line] AS la_live WHERE la_live.[Company] = la_copy.[Company] AND la_live.[Document No_] = la_copy.[Document No_] AND la_live.[Line] = la_copy.[Line] AND (CAST(la_live.[Picture] AS varbinary(max)) = CAST(la_copy.[Picture] AS varbinary(max)) OR la_copy.[Picture] IS NULL AND la_live.[Picture] IS NULL) AND (CONVERT(nvarchar(max), la_live.[Details]) = CONVERT(nvarchar(max), la_copy.[Details]) OR la_copy.[Details] IS NULL AND la_live.[Details] IS NULL))
GO
-- source []
DENY SELECT ON [silver].[Sales Line] TO [interns]
GO
-- source []
COMMIT
GO
-- source []
CREATE TABLE #la_stage_1 ([Company] varchar(30) COLLATE Danish_Norwegian_CI_AS NULL, [No_] int NULL, [Posting Date] datetime NULL, [timestamp] binary(8) NULL, [Amount] decimal(38,20) NULL, [Doubled] decimal(38,18) NULL, [$systemId] uniqueidentifier NULL, [Note] nvarchar(max) COLLATE Latin1_General_CI_AS NULL, [archived_at] datetime2(7) NULL)
GO
-- source []
CREATE TABLE #la_stage_2 ([Company] varchar(30) COLLATE Danish_Norwegian_CI_AS NULL, [Document No_] int NULL, [Line] smallint NULL, [Picture] image NULL, [Details] xml NULL, [archived_at] datetimeoffset(7) NULL)
GO
-- source []
CREATE TABLE #la_keys_3 ([Company] varchar(30) COLLATE Danish_Norwegian_CI_AS NULL, [No_] int NULL, [la_step] bigint NULL)
GO
-- source []
CREATE TABLE #la_keys_4 ([Company] varchar(30) COLLATE Danish_Norwegian_CI_AS NULL, [Document No_] int NULL, [Line] smallint NULL, [la_step] bigint NULL)
GO
-- source []
BEGIN TRANSACTION
GO
-- source []
TRUNCATE TABLE #la_keys_3
GO
-- source []
TRUNCATE TABLE #la_keys_4
GO
-- source ["Århus" "10" "990" "1753-01-02" "2024-06-15" "1900-01-01" "1900-01-02"]
INSERT INTO #la_keys_3 SELECT [O'Neil$Sales [Header]]].[Company], [O'Neil$Sales [Header]]].[No_], 0 FROM [dbo].[O'Neil$Sales [Header]]] WITH (UPDLOCK) WHERE [O'Neil$Sales [Header]]].[Company] = CAST(@p1 COLLATE Danish_Norwegian_CI_AS AS varchar(30)) AND [O'Neil$Sales [Header]]].[No_] >= CAST(@p2 AS int) AND [O'Neil$Sales [Header]]].[No_] <= CAST(@p3 AS int) AND CASE WHEN [O'Neil$Sales [Header]]].[Posting Date] >= CAST(@p4 AS date) AND [O'Neil$Sales [Header]]].[Posting Date] < CAST(@p5 AS date) AND NOT ([O'Neil$Sales [Header]]].[Posting Date] >= CAST(@p6 AS date) AND [O'Neil$Sales [Header]]].[Posting Date] < CAST(@p7 AS date)) THEN 1 ELSE 0 END = 1 OPTION (RECOMPILE)
GO
-- source []
INSERT INTO #la_keys_4 SELECT [Sales Line].[Company], [Sales Line].[Document No_], [Sales Line].[Line], 1 FROM [dbo].[Sales Line] WITH (UPDLOCK, HOLDLOCK) WHERE EXISTS (SELECT 1 FROM #la_keys_3 AS la_parent WHERE la_parent.[Company] = [Sales Line].[Company] AND la_parent.[No_] = [Sales Line].[Document No_])
GO
-- source []
TRUNCATE TABLE #la_stage_1
GO
-- source []
INSERT INTO #la_stage_1 ([Company], [No_], [Posting Date], [timestamp], [Amount], [Doubled], [$systemId], [Note], [archived_at]) SELECT [Company], [No_], [Posting Date], [timestamp], [Amount], [Doubled], [$systemId], [Note], [archived_at] FROM [dbo].[O'Neil$Sales [Header]]] WITH (UPDLOCK) WHERE EXISTS (SELECT 1 FROM #la_keys_3 AS la_key WHERE la_key.[Company] = [O'Neil$Sales [Header]]].[Company] AND la_key.[No_] = [O'Neil$Sales [Header]]].[No_])
GO
-- source []
SELECT REPLACE(CAST([Company] AS nvarchar(max)) COLLATE Latin1_General_BIN2, NCHAR(65533), NCHAR(65533) + NCHAR(65532)), [No_], [Posting Date], CAST([timestamp] AS varbinary(max)), [Amount], [Doubled], CAST([$systemId] AS char(36)), REPLACE(CAST([Note] AS nvarchar(max)) COLLATE Latin1_General_BIN2, NCHAR(65533), NCHAR(65533) + NCHAR(65532)), [archived_at] FROM [dbo].[O'Neil$Sales [Header]]] WITH (UPDLOCK) WHERE EXISTS (SELECT 1 FROM #la_keys_3 AS la_key WHERE la_key.[Company] = [O'Neil$Sales [Header]]].[Company] AND la_key.[No_] = [O'Neil$Sales [Header]]].[No_])
GO
-- source ["2026-06-15T12:00:00+00:00" "0" "sales"]
DECLARE @inserted bigint;
INSERT INTO [silver].[O'Neil$Sales [Header]]_archive] ([Company], [No_], [Posting Date], [timestamp], [Amount], [Doubled], [$systemId], [Note], [archived_at], [lakearchive_sealed_at], [lakearchive_batch], [lakearchive_rule])
SELECT [Company], [No_], [Posting Date], [timestamp], [Amount], [Doubled], [$systemId], [Note], [archived_at], CAST(@p1 AS datetimeoffset(6)), CAST(@p2 AS bigint), @p3 FROM #la_stage_1 AS la_new WHERE NOT EXISTS (SELECT 1 FROM [silver].[O'Neil$Sales [Header]]_archive] AS la_old WHERE la_old.[Company] = la_new.[Company] AND la_old.[No_] = la_new.[No_]);
SET @inserted = @@ROWCOUNT;
SELECT @inserted, 0
GO
-- source []
TRUNCATE TABLE #la_stage_2
GO
-- source []
INSERT INTO #la_stage_2 ([Company], [Document No_], [Line], [Picture], [Details], [archived_at]) SELECT [Company], [Document No_], [Line], [Picture], [Details], [archived_at] FROM [dbo].[Sales Line] WITH (UPDLOCK) WHERE EXISTS (SELECT 1 FROM #la_keys_4 AS la_key WHERE la_key.[Company] = [Sales Line].[Company] AND la_key.[Document No_] = [Sales Line].[Document No_] AND la_key.[Line] = [Sales Line].[Line])
GO
-- source []
SELECT REPLACE(CAST([Company] AS nvarchar(max)) COLLATE Latin1_General_BIN2, NCHAR(65533), NCHAR(65533) + NCHAR(65532)), [Document No_], [Line], CAST([Picture] AS varbinary(max)), REPLACE(CONVERT(nvarchar(max), [Details]) COLLATE Latin1_General_BIN2, NCHAR(65533), NCHAR(65533) + NCHAR(65532)), [archived_at] FROM [dbo].[Sales Line] WITH (UPDLOCK) WHERE EXISTS (SELECT 1 FROM #la_keys_4 AS la_key WHERE la_key.[Company] = [Sales Line].[Company] AND la_key.[Document No_] = [Sales Line].[Document No_] AND la_key.[Line] = [Sales Line].[Line])
GO
-- source ["2026-06-15T12:00:00+00:00" "0" "sales"]
DECLARE @inserted bigint;
INSERT INTO [silver].[Sales Line_archive] ([Company], [Document No_], [Line], [Picture], [Details], [archived_at], [lakearchive_sealed_at], [lakearchive_batch], [lakearchive_rule])
SELECT [Company], [Document No_], [Line], [Picture], [Details], [archived_at], CAST(@p1 AS datetimeoffset(6)), CAST(@p2 AS bigint), @p3 FROM #la_stage_2 AS la_new WHERE NOT EXISTS (SELECT 1 FROM [silver].[Sales Line_archive] AS la_old WHERE la_old.[Company] = la_new.[Company] AND la_old.[Document No_] = la_new.[Document No_] AND la_old.[Line] = la_new.[Line]);
SET @inserted = @@ROWCOUNT;
SELECT @inserted, 0
GO
-- source []
SELECT REPLACE(CAST([Company] AS nvarchar(max)) COLLATE Latin1_General_BIN2, NCHAR(65533), NCHAR(65533) + NCHAR(65532)), [No_], [Posting Date], CAST([timestamp] AS varbinary(max)), [Amount], [Doubled], CAST([$systemId] AS char(36)), REPLACE(CAST([Note] AS nvarchar(max)) COLLATE Latin1_General_BIN2, NCHAR(65533), NCHAR(65533) + NCHAR(65532)), [archived_at] FROM (SELECT [Company] AS la_key_0, [No_] AS la_key_1 FROM #la_stage_1) AS la_key JOIN [silver].[O'Neil$Sales [Header]]_archive] ON la_key.[la_key_0] = [O'Neil$Sales [Header]]_archive].[Company] AND la_key.[la_key_1] = [O'Neil$Sales [Header]]_archive].[No_]
GO
-- source []
SELECT REPLACE(CAST([Company] AS nvarchar(max)) COLLATE Latin1_General_BIN2, NCHAR(65533), NCHAR(65533) + NCHAR(65532)), [Document No_], [Line], CAST([Picture] AS varbinary(max)), REPLACE(CONVERT(nvarchar(max), [Details]) COLLATE Latin1_General_BIN2, NCHAR(65533), NCHAR(65533) + NCHAR(65532)), [archived_at] FROM (SELECT [Company] AS la_key_0, [Document No_] AS la_key_1, [Line] AS la_key_2 FROM #la_stage_2) AS la_key JOIN [silver].[Sales Line_archive] ON la_key.[la_key_0] = [Sales Line_archive].[Company] AND la_key.[la_key_1] = [Sales Line_archive].[Document No_] AND la_key.[la_key_2] = [Sales Line_archive].[Line]
GO
-- source []
DELETE FROM [dbo].[Sales Line] WHERE EXISTS (SELECT 1 FROM #la_keys_4 AS la_key WHERE la_key.[Company] = [Sales Line].[Company] AND la_key.[Document No_] = [Sales Line].[Document No_] AND la_key.[Line] = [Sales Line].[Line]);
SELECT @@ROWCOUNT
GO
-- source []
DELETE FROM [dbo].[O'Neil$Sales [Header]]] WHERE EXISTS (SELECT 1 FROM #la_keys_3 AS la_key WHERE la_key.[Company] = [O'Neil$Sales [Header]]].[Company] AND la_key.[No_] = [O'Neil$Sales [Header]]].[No_]);
SELECT @@ROWCOUNT
GO
-- source []
COMMIT
GO
