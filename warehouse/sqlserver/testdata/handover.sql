UPDATE [lakearchive].[objects] SET source_database = N'erp at erp.example:1433 (8f23380e4a803e2f)' WHERE source_database = N'O''Neil at old.example:1433 (0123456789abcdef)';
GO
