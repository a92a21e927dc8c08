-- source []
BEGIN TRANSACTION
GO
-- source []
CREATE SCHEMA [lakearchive] AUTHORIZATION dbo
GO
-- source []
CREATE TABLE [lakearchive].[history] (
  [id] bigint IDENTITY(1, 1) PRIMARY KEY,
  [token] nvarchar(72) NOT NULL UNIQUE,
  [rule_name] nvarchar(256) NOT NULL,
  [action] nvarchar(32) NOT NULL,
  [mode] nvarchar(32) NOT NULL,
  [source_table] nvarchar(max) NOT NULL,
  [cutoff] date NULL,
  [scheduled] bit NOT NULL,
  [status] nvarchar(32) NOT NULL,
  [started_at] datetimeoffset(6) NOT NULL,
  [finished_at] datetimeoffset(6) NULL,
  [batches] bigint NOT NULL,
  [rows_retired] bigint NOT NULL,
  [rows_purged] bigint NOT NULL,
  [rows_restored] bigint NOT NULL,
  [rows_held] bigint NOT NULL,
  [message] nvarchar(max) NULL
)
GO
-- source []
CREATE TABLE [lakearchive].[objects] (
  [id] nvarchar(128) NOT NULL PRIMARY KEY,
  [kind] nvarchar(32) NOT NULL,
  [schema_name] nvarchar(256) NOT NULL,
  [object_name] nvarchar(256) NOT NULL,
  [source_database] nvarchar(256) NOT NULL,
  [source_schema] nvarchar(256) NOT NULL,
  [source_table] nvarchar(256) NOT NULL,
  [detail] nvarchar(128) NOT NULL
)
GO
-- source []
CREATE TABLE [lakearchive].[format] (
  [version] bigint NOT NULL PRIMARY KEY
)
GO
-- source []
CREATE TABLE [lakearchive].[account] (
  [id] bigint IDENTITY(1, 1) PRIMARY KEY,
  [attempt] nvarchar(72) NOT NULL,
  [batch] bigint NOT NULL,
  [event] nvarchar(32) NOT NULL,
  [kind] nvarchar(32) NOT NULL,
  [archive_schema] nvarchar(256) NOT NULL,
  [archive_name] nvarchar(256) NOT NULL,
  [source_schema] nvarchar(256) NOT NULL,
  [source_table] nvarchar(256) NOT NULL,
  [root_schema] nvarchar(256) NOT NULL,
  [root_table] nvarchar(256) NOT NULL,
  [rule_name] nvarchar(256) NOT NULL,
  [selection] nvarchar(32) NOT NULL,
  [row_count] bigint NOT NULL,
  [row_hash] bigint NOT NULL
)
GO
-- source []
CREATE TABLE [lakearchive].[marks] (
  [id] bigint IDENTITY(1, 1) PRIMARY KEY,
  [source_table] nvarchar(max) NOT NULL,
  [rule_name] nvarchar(256) NOT NULL,
  [selection] nvarchar(32) NOT NULL,
  [marked_at] datetimeoffset(6) NOT NULL
)
GO
-- source []
CREATE TABLE [lakearchive].[transfers] (
  [transfer] bigint NOT NULL,
  [batch] bigint NOT NULL,
  [detail] nvarchar(max) NOT NULL,
  PRIMARY KEY (transfer, batch)
)
GO
-- source []
CREATE TABLE [lakearchive].[layouts] (
  [id] nvarchar(128) NOT NULL PRIMARY KEY,
  [layout] nvarchar(max) NOT NULL
)
GO
-- source []
CREATE TABLE [lakearchive].[pending] (
  [id] bigint IDENTITY(1, 1) PRIMARY KEY,
  [attempt] nvarchar(72) NOT NULL,
  [batch] bigint NOT NULL,
  [event] nvarchar(32) NOT NULL,
  [archive_schema] nvarchar(256) NOT NULL,
  [archive_name] nvarchar(256) NOT NULL,
  [row_hash] bigint NOT NULL
)
GO
-- source []
INSERT INTO [lakearchive].[format] VALUES (2)
GO
-- source []
COMMIT
GO
-- source []
BEGIN TRANSACTION
GO
-- source []
CREATE TABLE [dbo].[O'Neil$Sales [Header]]_2023] (
  [Company] varchar(30) COLLATE Danish_Norwegian_CI_AS NOT NULL,
  [No_] int NOT NULL,
  [Posting Date] datetime NULL,
  [timestamp] binary(8) NULL,
  [Amount] decimal(38,20) NULL,
  [Doubled] decimal(38,18) NULL,
  [$systemId] uniqueidentifier NULL,
  [Note] nvarchar(max) COLLATE Latin1_General_CI_AS MASKED WITH (FUNCTION = N'default()') NULL,
  [archived_at] datetime2(7) NULL,
  CONSTRAINT lakearchive_key_a33e1bb581896e37 PRIMARY KEY CLUSTERED ([Company], [No_]) WITH (DATA_COMPRESSION = PAGE) ON [history]
)
GO
-- source []
CREATE NONCLUSTERED INDEX [By date] ON [dbo].[O'Neil$Sales [Header]]_2023] ([Posting Date] DESC) INCLUDE ([Amount]) WHERE ([Amount]>(0))
GO
-- source []
CREATE NONCLUSTERED COLUMNSTORE INDEX [Totals] ON [dbo].[O'Neil$Sales [Header]]_2023] ([Amount])
GO
-- source ["lakearchive_object_75530933304f8e65"]
DELETE FROM [lakearchive].[objects] WHERE id = @p1
GO
-- source ["lakearchive_object_75530933304f8e65"]
DELETE FROM [lakearchive].[layouts] WHERE id = @p1
GO
-- source ["lakearchive_object_75530933304f8e65" "period" "dbo" "O'Neil$Sales [Header]_2023" "" "O'Neil$Sales [Header]" "2023"]
INSERT INTO [lakearchive].[objects] (id, kind, schema_name, object_name, source_database, source_schema, source_table, detail) VALUES (@p1, @p2, @p3, @p4, @p5, @p3, @p6, @p7)
GO
-- source ["lakearchive_object_75530933304f8e65" "{\"table_id\":\"77\",\"columns\":{\"$systemId\":\"7\",\"Amount\":\"5\",\"Company\":\"1\",\"Doubled\":\"6\",\"No_\":\"2\",\"Note\":\"8\",\"Posting Date\":\"3\",\"archived_at\":\"9\",\"timestamp\":\"4\"},\"denied\":[]}"]
INSERT INTO [lakearchive].[layouts] (id, layout) VALUES (@p1, @p2)
GO
-- source []
CREATE TABLE [dbo].[O'Neil$Sales [Header]]_2024] (
  [Company] varchar(30) COLLATE Danish_Norwegian_CI_AS NOT NULL,
  [No_] int NOT NULL,
  [Posting Date] datetime NULL,
  [timestamp] binary(8) NULL,
  [Amount] decimal(38,20) NULL,
  [Doubled] decimal(38,18) NULL,
  [$systemId] uniqueidentifier NULL,
  [Note] nvarchar(max) COLLATE Latin1_General_CI_AS MASKED WITH (FUNCTION = N'default()') NULL,
  [archived_at] datetime2(7) NULL,
  CONSTRAINT lakearchive_key_99211594da8d863c PRIMARY KEY CLUSTERED ([Company], [No_]) WITH (DATA_COMPRESSION = PAGE) ON [history]
)
GO
-- source []
CREATE NONCLUSTERED INDEX [By date] ON [dbo].[O'Neil$Sales [Header]]_2024] ([Posting Date] DESC) INCLUDE ([Amount]) WHERE ([Amount]>(0))
GO
-- source []
CREATE NONCLUSTERED COLUMNSTORE INDEX [Totals] ON [dbo].[O'Neil$Sales [Header]]_2024] ([Amount])
GO
-- source []
CREATE VIEW [dbo].[O'Neil$Sales [Header]]_all] AS
SELECT [Company], [No_], [Posting Date], [timestamp], [Amount], [Doubled], [$systemId], [Note], [archived_at] FROM [dbo].[O'Neil$Sales [Header]]]
UNION ALL
SELECT [Company], [No_], [Posting Date], [timestamp], [Amount], [Doubled], [$systemId], [Note], [archived_at] FROM [dbo].[O'Neil$Sales [Header]]_2023]
UNION ALL
SELECT [Company], [No_], [Posting Date], [timestamp], [Amount], [Doubled], [$systemId], [Note], [archived_at] FROM [dbo].[O'Neil$Sales [Header]]_2024]
GO
-- source []
GRANT SELECT ON [dbo].[O'Neil$Sales [Header]]_all] TO [analysts]
GO
-- source []
COMMIT
GO
-- source []
BEGIN TRANSACTION
GO
-- source []
ALTER TABLE [dbo].[O'Neil$Sales [Header]]_2023] ADD CONSTRAINT [lakearchive_range_18ce6bf3e437ad73] CHECK ([Posting Date] >= '20230101' AND [Posting Date] < '20240101')
GO
-- source []
COMMIT
GO
-- source []
BEGIN TRANSACTION
GO
-- source []
ALTER TABLE [dbo].[O'Neil$Sales [Header]]_2024] ADD CONSTRAINT [lakearchive_range_f88a8c7241dbde24] CHECK ([Posting Date] >= '20240101' AND [Posting Date] < '20240615')
GO
-- source []
COMMIT
GO
-- source []
CREATE TABLE #la_moved_1 ([Company] varchar(30) COLLATE Danish_Norwegian_CI_AS NULL, [No_] int NULL, [Posting Date] datetime NULL, [timestamp] binary(8) NULL, [Amount] decimal(38,20) NULL, [Doubled] decimal(38,18) NULL, [$systemId] uniqueidentifier NULL, [Note] nvarchar(max) COLLATE Latin1_General_CI_AS NULL, [archived_at] datetime2(7) NULL)
GO
-- source []
BEGIN TRANSACTION
GO
-- source ["Århus" "10" "Øst" "3" "2023-01-01" "2024-06-15" "2024-01-01" "2025-01-01"]
DECLARE @deleted bigint, @inserted0 bigint, @inserted1 bigint;
TRUNCATE TABLE #la_moved_1;
DELETE FROM [dbo].[O'Neil$Sales [Header]]]
OUTPUT DELETED.[Company], DELETED.[No_], DELETED.[Posting Date], DELETED.[timestamp], DELETED.[Amount], DELETED.[Doubled], DELETED.[$systemId], DELETED.[Note], DELETED.[archived_at] INTO #la_moved_1 ([Company], [No_], [Posting Date], [timestamp], [Amount], [Doubled], [$systemId], [Note], [archived_at])
WHERE [O'Neil$Sales [Header]]].[Company] >= CAST(@p1 COLLATE Danish_Norwegian_CI_AS AS varchar(30)) AND ([O'Neil$Sales [Header]]].[Company] > CAST(@p1 COLLATE Danish_Norwegian_CI_AS AS varchar(30)) OR [O'Neil$Sales [Header]]].[No_] >= CAST(@p2 AS int)) AND [O'Neil$Sales [Header]]].[Company] <= CAST(@p3 COLLATE Danish_Norwegian_CI_AS AS varchar(30)) AND ([O'Neil$Sales [Header]]].[Company] < CAST(@p3 COLLATE Danish_Norwegian_CI_AS AS varchar(30)) OR [O'Neil$Sales [Header]]].[No_] <= CAST(@p4 AS int)) AND CASE WHEN [O'Neil$Sales [Header]]].[Posting Date] >= CAST(@p5 AS date) AND [O'Neil$Sales [Header]]].[Posting Date] < CAST(@p6 AS date) THEN 1 ELSE 0 END = 1 OPTION (RECOMPILE);
SET @deleted = @@ROWCOUNT;
INSERT INTO [dbo].[O'Neil$Sales [Header]]_2023] ([Company], [No_], [Posting Date], [timestamp], [Amount], [Doubled], [$systemId], [Note], [archived_at])
SELECT [Company], [No_], [Posting Date], [timestamp], [Amount], [Doubled], [$systemId], [Note], [archived_at] FROM #la_moved_1 AS [O'Neil$Sales [Header]]] WHERE [O'Neil$Sales [Header]]].[Posting Date] >= CAST(@p5 AS date) AND [O'Neil$Sales [Header]]].[Posting Date] < CAST(@p7 AS date);
SET @inserted0 = @@ROWCOUNT;
INSERT INTO [dbo].[O'Neil$Sales [Header]]_2024] ([Company], [No_], [Posting Date], [timestamp], [Amount], [Doubled], [$systemId], [Note], [archived_at])
SELECT [Company], [No_], [Posting Date], [timestamp], [Amount], [Doubled], [$systemId], [Note], [archived_at] FROM #la_moved_1 AS [O'Neil$Sales [Header]]] WHERE [O'Neil$Sales [Header]]].[Posting Date] >= CAST(@p7 AS date) AND [O'Neil$Sales [Header]]].[Posting Date] < CAST(@p8 AS date);
SET @inserted1 = @@ROWCOUNT;
SELECT @deleted, @inserted0, 0, @inserted1, 0
GO
-- source []
COMMIT
GO
-- source []
BEGIN TRANSACTION
GO
-- source []
ALTER TABLE [dbo].[O'Neil$Sales [Header]]] ADD CONSTRAINT [lakearchive_closed_a46fbe58d4293ddb] CHECK ([Posting Date] >= '20240101' OR [Posting Date] < '17530102' OR [Posting Date] >= '19000101' AND [Posting Date] < '19000102')
GO
-- source []
COMMIT
GO
