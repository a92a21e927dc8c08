package sqlserver

import (
	"fmt"
	"strings"

	"github.com/lakearchive/lakearchive/warehouse/internal/conn"
)

// Find implements conn.CatalogQueries. As in a query, a bare name is looked for in
// the user's schema, and then in dbo.
func (e *Engine) Find(name conn.Name) string {
	schema := "s.name = COALESCE(OBJECT_SCHEMA_NAME(OBJECT_ID(" + conn.Bind(e.Quote(name.Object)) + ")), SCHEMA_NAME())"
	if name.Schema != "" {
		schema = "LOWER(s.name) = LOWER(" + conn.Bind(name.Schema) + ")"
	}
	return `SELECT s.name, o.name, CASE WHEN o.type = 'V' THEN 1 ELSE 0 END
FROM sys.objects AS o JOIN sys.schemas AS s ON s.schema_id = o.schema_id
WHERE o.type IN ('U', 'V') AND LOWER(o.name) = LOWER(` + conn.Bind(name.Object) + `) AND ` + schema + `
ORDER BY s.name, o.name`
}

// InSchema implements conn.CatalogQueries.
func (*Engine) InSchema(name conn.Name) conn.SchemaQueries {
	schema, object := "SELECT schema_id FROM sys.schemas WHERE name = "+conn.Bind(name.Schema), conn.Bind(name.Object)
	return conn.SchemaQueries{
		Exists: schema,
		Taken:  "SELECT 1 FROM sys.objects WHERE schema_id = (" + schema + ") AND name = " + object,
		Tables: "SELECT name FROM sys.tables WHERE schema_id = (" + schema + ") AND LOWER(LEFT(name, LEN(" + object + "))) = LOWER(" + object + ") ORDER BY name",
	}
}

// In these queries, @table is the table's object id.
const (
	// Index 0 is a heap, and 1 a clustered index, which carries the table's storage
	// itself. Type PS is a partition scheme. Another database gives out the same object ids.
	factsQuery = `SELECT CONCAT(i.object_id, '.', CONVERT(varchar(30), o.create_date, 126)),
  CASE WHEN d.type = 'PS' THEN 1 ELSE 0 END, 0, CASE WHEN i.index_id = 0 THEN ` + storageOfHeap + ` END
FROM sys.indexes AS i JOIN sys.objects AS o ON o.object_id = i.object_id
LEFT JOIN sys.data_spaces AS d ON d.data_space_id = i.data_space_id
WHERE i.object_id = @table AND i.index_id IN (0, 1)`

	// Compression 1 is by row, 2 by page and 4 for archives of columns. Where the
	// partitions of index i differ, the strongest counts.
	compression = `COALESCE((SELECT CASE MAX(p.data_compression) WHEN 1 THEN ' WITH (DATA_COMPRESSION = ROW)' WHEN 2 THEN ' WITH (DATA_COMPRESSION = PAGE)'
    WHEN 4 THEN ' WITH (DATA_COMPRESSION = COLUMNSTORE_ARCHIVE)' END
  FROM sys.partitions AS p WHERE p.object_id = i.object_id AND p.index_id = i.index_id), '')`
	filegroup = `CASE WHEN d.type = 'FG' AND d.is_default = 0 THEN ' ON ' + QUOTENAME(d.name) COLLATE DATABASE_DEFAULT ELSE '' END`
	// A table names its filegroup first, and an index last.
	storageOfHeap  = "LTRIM(" + filegroup + " + " + compression + ")"
	storageOfIndex = "LTRIM(" + compression + " + " + filegroup + ")"

	// An alias type is read as its base type. A column set only repeats its sparse columns.
	columnsQuery = `SELECT c.name, COALESCE(b.name, t.name), c.max_length, c.precision, c.scale, c.collation_name,
  c.is_nullable, c.is_identity, c.is_computed, c.generated_always_type, COALESCE(f.definition, d.definition), c.column_id, c.is_ansi_padded
FROM sys.columns AS c
JOIN sys.types AS t ON t.user_type_id = c.user_type_id
LEFT JOIN sys.types AS b ON b.user_type_id = t.system_type_id AND t.is_user_defined = 1
LEFT JOIN sys.computed_columns AS f ON f.object_id = c.object_id AND f.column_id = c.column_id
LEFT JOIN sys.default_constraints AS d ON d.object_id = c.default_object_id
WHERE c.object_id = @table AND c.is_column_set = 0
ORDER BY c.column_id`

	// Types 1 and 2 are row stores, and 5 and 6 column stores. Type 7 is a hash
	// index, which only memory-optimized tables have.
	indexesQuery = `SELECT i.name, i.type, i.is_primary_key, i.filter_definition, c.name, k.is_descending_key, k.is_included_column,
  i.is_unique, ` + storageOfIndex + `
FROM sys.indexes AS i
LEFT JOIN sys.data_spaces AS d ON d.data_space_id = i.data_space_id
JOIN sys.index_columns AS k ON k.object_id = i.object_id AND k.index_id = i.index_id
JOIN sys.columns AS c ON c.object_id = k.object_id AND c.column_id = k.column_id
WHERE i.object_id = @table AND i.type IN (1, 2, 5, 6) AND i.is_hypothetical = 0 AND i.is_disabled = 0
  AND (k.key_ordinal > 0 OR k.is_included_column = 1 OR i.type IN (5, 6))
ORDER BY i.type, i.index_id, k.key_ordinal, k.index_column_id`

	// A disabled foreign key protects nothing and cascades nothing.
	referencesQuery = `SELECT f.name, s.name, o.name, c.name, r.name, CASE WHEN f.delete_referential_action = 1 THEN 1 ELSE 0 END
FROM sys.foreign_keys AS f
JOIN sys.tables AS o ON o.object_id = f.parent_object_id
JOIN sys.schemas AS s ON s.schema_id = o.schema_id
JOIN sys.foreign_key_columns AS k ON k.constraint_object_id = f.object_id
JOIN sys.columns AS c ON c.object_id = k.parent_object_id AND c.column_id = k.parent_column_id
JOIN sys.columns AS r ON r.object_id = k.referenced_object_id AND r.column_id = k.referenced_column_id
WHERE f.referenced_object_id = @table AND f.is_disabled = 0
ORDER BY s.name, o.name, f.name, k.constraint_column_id`

	// A trigger whose events are unknown counts as firing on all of them.
	triggersQuery = `SELECT 'trigger ' + name, COALESCE(OBJECTPROPERTY(object_id, 'ExecIsInsertTrigger'), 1),
  COALESCE(OBJECTPROPERTY(object_id, 'ExecIsUpdateTrigger'), 1), COALESCE(OBJECTPROPERTY(object_id, 'ExecIsDeleteTrigger'), 1)
FROM sys.triggers WHERE parent_id = @table AND is_disabled = 0
ORDER BY name`

	checksQuery = `SELECT name, CASE WHEN is_not_trusted = 0 AND is_disabled = 0 THEN 1 ELSE 0 END
FROM sys.check_constraints WHERE parent_object_id = @table`

	// The catalogue hides the foreign keys of tables that a user may not see, and
	// a masked column would be copied as its mask. A statement reports its rows as if
	// an INSTEAD OF trigger were not there. Babelfish has none of this.
	obstaclesQuery = `IF SERVERPROPERTY('Babelfish') IS NULL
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
ELSE SELECT '' WHERE 1 = 0`

	masksQuery = `IF SERVERPROPERTY('Babelfish') IS NULL
SELECT name, 'MASKED WITH (FUNCTION = N''' + REPLACE(masking_function, '''', '''''') + ''')' FROM sys.masked_columns
WHERE object_id = @table AND is_masked = 1
ELSE SELECT '', '' WHERE 1 = 0`

	foreignKeysQuery = `SELECT name, OBJECT_SCHEMA_NAME(referenced_object_id), OBJECT_NAME(referenced_object_id),
  CASE WHEN delete_referential_action = 0 AND update_referential_action = 0 THEN 0 ELSE 1 END
FROM sys.foreign_keys WHERE parent_object_id = @table AND is_disabled = 0
ORDER BY name`

	publicationsQuery = `SELECT 'replication', 0, 1 FROM sys.tables WHERE object_id = @table AND (is_published = 1 OR is_merge_published = 1)
UNION ALL
SELECT 'change data capture', 0, 1 FROM sys.tables WHERE object_id = @table AND is_tracked_by_cdc = 1`

	// Only an updatable ledger table has a column of type 8, for the transaction that ended a row.
	remarksQuery = `SELECT 'it is a temporal table, so deleted rows only move to its history table, and no space is won'
FROM sys.tables WHERE object_id = @table AND temporal_type = 2
UNION ALL
SELECT 'it is a ledger table, so deleted rows only move to its history table, and no space is won'
FROM sys.columns WHERE object_id = @table AND generated_always_type = 8`

	// A view passes over what is denied on its table, so nobody is granted one where anything is.
	readersQuery = `SELECT DISTINCT QUOTENAME(USER_NAME(grantee_principal_id)) FROM sys.database_permissions
WHERE class = 1 AND major_id = @table AND minor_id = 0 AND permission_name = 'SELECT' AND state IN ('G', 'W')
  AND grantee_principal_id <> USER_ID()
  AND NOT EXISTS (SELECT 1 FROM sys.database_permissions WHERE state = 'D' AND permission_name IN ('SELECT', 'CONTROL')
    AND (class = 1 AND major_id = @table OR class = 3 AND major_id = SCHEMA_ID(OBJECT_SCHEMA_NAME(@table))))`

	// A new table has no grants of its own. It falls under those on its schema and database, as @table does but for its denials.
	deniedQuery = `SELECT DISTINCT QUOTENAME(USER_NAME(grantee_principal_id)) AS denied FROM sys.database_permissions
WHERE state = 'D' AND permission_name IN ('SELECT', 'CONTROL') AND grantee_principal_id <> USER_ID()
  AND (class = 1 AND major_id = @table OR class = 3 AND major_id = SCHEMA_ID(OBJECT_SCHEMA_NAME(@table)))
ORDER BY 1`

	// A grantee may read @table by a grant on it, its schema or the database, to itself or to a role, unless it is denied something there.
	// The grants of fixed roles are not listed, but their members need none on @made either.
	ungrantedQuery = `SELECT DISTINCT QUOTENAME(USER_NAME(g.grantee_principal_id)) AS ungranted, g.grantee_principal_id FROM sys.database_permissions AS g
WHERE g.class = 1 AND g.major_id = @made AND g.minor_id = 0 AND g.permission_name = 'SELECT' AND g.state IN ('G', 'W')
  AND g.grantee_principal_id <> USER_ID()
  AND (@table IS NULL OR NOT EXISTS (SELECT 1 FROM sys.database_permissions AS p WHERE p.state IN ('G', 'W') AND p.permission_name IN ('SELECT', 'CONTROL')
      AND (p.class = 0 OR p.class = 1 AND p.major_id = @table AND p.minor_id = 0 OR p.class = 3 AND p.major_id = SCHEMA_ID(OBJECT_SCHEMA_NAME(@table)))
      AND (p.grantee_principal_id = g.grantee_principal_id OR USER_NAME(p.grantee_principal_id) = 'public'
        OR IS_ROLEMEMBER(USER_NAME(p.grantee_principal_id), USER_NAME(g.grantee_principal_id)) = 1))
    OR EXISTS (SELECT 1 FROM sys.database_permissions AS p WHERE p.state = 'D' AND p.permission_name IN ('SELECT', 'CONTROL')
      AND (p.class = 1 AND p.major_id = @table OR p.class = 3 AND p.major_id = SCHEMA_ID(OBJECT_SCHEMA_NAME(@table)))
      AND p.grantee_principal_id = g.grantee_principal_id))`

	readsQuery = `DECLARE @view nvarchar(517) = QUOTENAME(OBJECT_SCHEMA_NAME(@table)) + '.' + QUOTENAME(OBJECT_NAME(@table));
SELECT DISTINCT SCHEMA_NAME(o.schema_id), o.name, CASE WHEN o.type = 'V' THEN 1 ELSE 0 END
FROM sys.dm_sql_referenced_entities(@view, 'OBJECT') AS r JOIN sys.objects AS o ON o.object_id = r.referenced_id
WHERE r.referenced_class = 1 AND o.type IN ('U', 'V') AND COALESCE(r.referenced_database_name, DB_NAME()) = DB_NAME()`

	sizeQuery = `IF SERVERPROPERTY('Babelfish') IS NULL
SELECT (SELECT 8192 * SUM(u.used_pages) FROM sys.partitions AS p
    JOIN sys.allocation_units AS u ON u.container_id = CASE WHEN u.type = 2 THEN p.partition_id ELSE p.hobt_id END WHERE p.object_id = @table),
  (SELECT SUM(p.rows) FROM sys.partitions AS p WHERE p.object_id = @table AND p.index_id IN (0, 1)), 0
ELSE SELECT 0, 0, 0`

	// It answers a row only on Babelfish.
	viewSettingsQuery = `SELECT 1 WHERE SERVERPROPERTY('Babelfish') IS NOT NULL`
)

// declareTable sets @table for the query that follows.
func declareTable(table conn.Name) string { return declare("@table", table) }

// declare sets a variable to the id of a table or view, or to null if there is none.
func declare(variable string, table conn.Name) string {
	return "DECLARE " + variable + " int;\nSELECT " + variable + " = o.object_id FROM sys.objects AS o JOIN sys.schemas AS s ON s.schema_id = o.schema_id\n" +
		"WHERE o.type IN ('U', 'V') AND s.name = " + conn.Bind(table.Schema) + " AND o.name = " + conn.Bind(table.Object) + ";\n"
}

// Outsiders implements conn.CatalogQueries.
func (*Engine) Outsiders(made, source conn.Name) conn.OutsiderQueries {
	queries := conn.OutsiderQueries{Ungranted: declare("@made", made) + declareTable(source) + ungrantedQuery}
	if !source.IsZero() {
		queries.Denied = declareTable(source) + deniedQuery
	}
	return queries
}

// Describe implements conn.CatalogQueries.
func (*Engine) Describe(table conn.Name) conn.TableQueries {
	id := declareTable(table)
	return conn.TableQueries{
		Facts: id + factsQuery, Columns: id + columnsQuery, Indexes: id + indexesQuery, References: id + referencesQuery,
		Triggers: id + triggersQuery, Checks: id + checksQuery, Obstacles: id + obstaclesQuery, Masks: id + masksQuery, ViewSettings: viewSettingsQuery,
		ForeignKeys: id + foreignKeysQuery, Publications: id + publicationsQuery, Remarks: id + remarksQuery,
		Readers: id + readersQuery, Reads: id + readsQuery, Size: id + sizeQuery,
	}
}

// Column implements conn.CatalogQueries.
func (*Engine) Column(row conn.Row) conn.Column {
	column := conn.Column{Name: row[0], Required: !row.Bool(6), Identity: row.Bool(7), Expression: row[10], ID: row[11]}
	typeName := row[1]
	// Made under ANSI_PADDING OFF, such a column is stored trimmed, and a padded copy would differ.
	if (typeName == "char" || typeName == "binary") && !column.Required && !row.Bool(12) {
		typeName = "var" + typeName
	}
	column.Type, column.Shape = typeOf(typeName, int(row.Int(2)), int(row.Int(3)), int(row.Int(4)))
	// Only a default may call this function, and a restore runs the expression itself.
	if strings.EqualFold(column.Expression, "(newsequentialid())") {
		column.Expression = "(newid())"
	}
	if row[5] != "" {
		column.Collation, column.CodePage = "COLLATE "+row[5], !strings.HasPrefix(column.Type, "n")
		column.Caseless = strings.Contains(row[5], "_CI_")
	}
	column.StartsIn1900 = row[1] == "smalldatetime"
	column.Versioned = row[1] == "timestamp" || row[1] == "rowversion" || row.Int(9) > 0
	column.Generated = column.Versioned || row.Bool(8)
	// A user's function is always called with its schema.
	column.CallsFunction = row.Bool(8) && strings.Contains(column.Expression, "].[")
	if column.Shape.Kind != conn.KindOther {
		column.Portable = column.Type
	}
	return column
}

// Indexes implements conn.CatalogQueries.
func (e *Engine) Indexes(rows []conn.Row) []conn.Index {
	var indexes []conn.Index
	for len(rows) > 0 {
		n := 1
		for n < len(rows) && rows[n][0] == rows[0][0] {
			n++
		}
		indexes, rows = append(indexes, e.index(rows[:n])), rows[n:]
	}
	return indexes
}

func (e *Engine) index(rows []conn.Row) conn.Index {
	const clusteredColumns, otherColumns = "CLUSTERED COLUMNSTORE", "NONCLUSTERED COLUMNSTORE"
	first := rows[0]
	index := conn.Index{
		Name: first[0], Unique: first.Bool(7) && first[3] == "", Storage: first[8],
		Kind: map[int64]string{1: "CLUSTERED", 2: "NONCLUSTERED", 5: clusteredColumns, 6: otherColumns}[first.Int(1)],
	}
	if first.Bool(2) {
		index.Constraint = first[0]
	}
	if index.Kind == clusteredColumns {
		return index
	}
	var keys, included []string
	for _, row := range rows {
		switch column := e.Quote(row[4]); {
		case index.Kind == otherColumns:
			keys = append(keys, column)
		case row.Bool(6):
			included = append(included, column)
		case row.Bool(5):
			keys, index.Columns = append(keys, column+" DESC"), append(index.Columns, row[4])
		default:
			keys, index.Columns = append(keys, column), append(index.Columns, row[4])
		}
	}
	index.Definition = "(" + strings.Join(keys, ", ") + ")"
	if len(included) > 0 {
		index.Definition += fmt.Sprintf(" INCLUDE (%s)", strings.Join(included, ", "))
	}
	if filter := first[3]; filter != "" {
		index.Definition += " WHERE " + filter
	}
	return index
}
