package postgres

import (
	"strings"

	"github.com/lakearchive/lakearchive/warehouse/internal/conn"
)

// sameText compares a name with a value in any case. Both are lowered under the
// database's collation, as a name's own lowers only ASCII.
func sameText(name, value string) string {
	return "lower(" + name + `::text COLLATE "default") = lower(` + conn.Bind(value) + ")"
}

// Find implements conn.CatalogQueries.
func (*Engine) Find(name conn.Name) string {
	schema := "pg_table_is_visible(c.oid)"
	if name.Schema != "" {
		schema = sameText("n.nspname", name.Schema)
	}
	return `SELECT n.nspname, c.relname, c.relkind NOT IN ('r', 'p')
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND ` + sameText("c.relname", name.Object) + ` AND ` + schema + `
ORDER BY 1, 2`
}

// InSchema implements conn.CatalogQueries.
func (*Engine) InSchema(name conn.Name) conn.SchemaQueries {
	schema, object := "SELECT oid FROM pg_namespace WHERE nspname = "+conn.Bind(name.Schema), conn.Bind(name.Object)
	return conn.SchemaQueries{
		Exists: schema,
		Taken: "SELECT 1 FROM pg_class WHERE relnamespace = (" + schema + ") AND relname = " + object +
			" UNION ALL SELECT 1 FROM pg_constraint WHERE connamespace = (" + schema + ") AND conname = " + object,
		Tables: "SELECT relname FROM pg_class WHERE relnamespace = (" + schema + ") AND relkind IN ('r', 'p') AND NOT relispartition AND " +
			sameText("left(relname, length("+object+"))", name.Object) + " ORDER BY 1",
		// Publications of a schema came with version 15, so their table is reached by what depends on it.
		Publications: `SELECT pubname FROM pg_publication p WHERE puballtables OR EXISTS (
  SELECT 1 FROM pg_depend a JOIN pg_depend b USING (classid, objid)
  WHERE classid = to_regclass('pg_catalog.pg_publication_namespace')
    AND a.refclassid = 'pg_publication'::regclass AND a.refobjid = p.oid
    AND b.refclassid = 'pg_namespace'::regclass AND b.refobjid = (` + schema + `))
ORDER BY 1`,
	}
}

// In these queries, @table is the table's oid, and @tree lists it with its partitions.
const (
	// A table that is loaded from a dump may get its old oid again, with other
	// numbers for its columns. The transaction that made its system columns tells them apart.
	factsQuery = `SELECT c.oid || '.' || a.xmin, c.relkind = 'p', c.relispartition, ''
FROM pg_class c JOIN pg_attribute a ON a.attrelid = c.oid AND a.attname = 'ctid' WHERE c.oid = @table`

	// A domain is carried as its base type, and any other type that a second
	// database may lack as text. An oid, within any domain, array, range or composite type, refers to
	// a large object. An identity has its next number for a default. A collation is made nondeterministic so that it ignores case.
	// Only version 14 and later have the column rngmultitypid.
	columnsQuery = `SELECT a.attname, format_type(a.atttypid, a.atttypmod),
  CASE WHEN a.attcollation <> t.typcollation THEN 'COLLATE ' || a.attcollation::regcollation END,
  CASE WHEN b.typnamespace = 'pg_catalog'::regnamespace THEN format_type(b.oid, m.typmod) ELSE 'text' END,
  CASE WHEN b.typnamespace = 'pg_catalog'::regnamespace THEN b.typname ELSE 'text' END, m.typmod,
  a.attnotnull, a.attidentity <> '', a.attgenerated <> '',
  CASE WHEN a.attidentity = '' THEN pg_get_expr(d.adbin, d.adrelid)
    ELSE format('nextval(pg_get_serial_sequence(%L, %L))', a.attrelid::regclass, a.attname) END, a.attnum,
  'oid'::regtype = ANY (parts.types),
  t.typnotnull OR b.typnotnull OR t.typtype = 'd' AND EXISTS (
    SELECT 1 FROM pg_constraint k WHERE k.contypid IN (t.oid, b.oid) AND pg_get_constraintdef(k.oid) LIKE '%IS NOT NULL%'),
  b.typname = 'citext' OR EXISTS (SELECT 1 FROM pg_collation WHERE oid = a.attcollation AND NOT collisdeterministic),
  'timestamptz'::regtype = ANY (parts.types),
  (SELECT jsonb_object_agg(e.oid::text, e.enumlabel::text)::text FROM pg_enum e WHERE e.enumtypid = ANY (parts.types))
FROM pg_attribute a
JOIN pg_type t ON t.oid = a.atttypid
JOIN pg_type b ON b.oid = CASE WHEN t.typtype = 'd' THEN t.typbasetype ELSE t.oid END
CROSS JOIN LATERAL (SELECT CASE WHEN t.typtype = 'd' THEN t.typtypmod ELSE a.atttypmod END AS typmod) m
CROSS JOIN LATERAL (WITH RECURSIVE inside (type) AS (SELECT a.atttypid UNION
    SELECT CASE y.typtype WHEN 'd' THEN y.typbasetype WHEN 'c' THEN field.atttypid WHEN 'b' THEN y.typelem
      ELSE (SELECT rngsubtype FROM pg_range r WHERE y.oid IN (r.rngtypid, (to_jsonb(r) ->> 'rngmultitypid')::oid)) END
    FROM inside JOIN pg_type y ON y.oid = inside.type LEFT JOIN pg_attribute field ON field.attrelid = y.typrelid AND field.attnum > 0
    WHERE y.typtype IN ('d', 'c') OR y.typcategory IN ('A', 'R'))
  SELECT array_agg(type) AS types FROM inside) parts
LEFT JOIN pg_attrdef d ON d.adrelid = a.attrelid AND d.adnum = a.attnum
WHERE a.attrelid = @table AND a.attnum > 0 AND NOT a.attisdropped
ORDER BY a.attnum`

	// The definition is cut after the table's name. Names may hold any word, so
	// the place is found by length.
	indexesQuery = `SELECT i.indexrelid, CASE WHEN i.indisprimary THEN x.relname END,
  substr(pg_get_indexdef(i.indexrelid), 1 + length(format('CREATE %sINDEX %I ON %s%I.%I ',
    CASE WHEN i.indisunique THEN 'UNIQUE ' END, x.relname, CASE WHEN x.relkind = 'I' THEN 'ONLY ' END, n.nspname, c.relname))),
  a.attname, i.indisunique AND i.indimmediate AND i.indpred IS NULL AND i.indexprs IS NULL
FROM pg_index i
JOIN pg_class x ON x.oid = i.indexrelid
JOIN pg_class c ON c.oid = i.indrelid
JOIN pg_namespace n ON n.oid = c.relnamespace
CROSS JOIN LATERAL generate_series(0, i.indnkeyatts - 1) AS k
LEFT JOIN pg_attribute a ON a.attrelid = i.indrelid AND a.attnum = i.indkey[k]
WHERE i.indrelid = @table AND i.indisvalid
ORDER BY x.relname, k`

	// Partitions have clones of a foreign key, which are left out where the original is listed.
	// Only version 18 and later have the column conenforced.
	referencesQuery = `SELECT f.conname, n.nspname, c.relname, a.attname, r.attname, f.confdeltype = 'c'
FROM pg_constraint f
JOIN pg_class c ON c.oid = f.conrelid
JOIN pg_namespace n ON n.oid = c.relnamespace
CROSS JOIN LATERAL generate_subscripts(f.conkey, 1) AS k
JOIN pg_attribute a ON a.attrelid = f.conrelid AND a.attnum = f.conkey[k]
JOIN pg_attribute r ON r.attrelid = f.confrelid AND r.attnum = f.confkey[k]
WHERE f.contype = 'f' AND f.confrelid = ANY (@tree) AND to_jsonb(f) ->> 'conenforced' IS DISTINCT FROM 'false'
  AND NOT EXISTS (SELECT 1 FROM pg_constraint o WHERE o.oid = f.conparentid AND o.confrelid = ANY (@tree))
ORDER BY 2, 3, 1, k`

	// The bits of tgtype are 4 for insert, 8 for delete and 16 for update.
	triggersQuery = `SELECT 'trigger ' || tgname, tgtype & 4 <> 0, tgtype & 16 <> 0, tgtype & 8 <> 0
FROM pg_trigger WHERE tgrelid = ANY (@tree) AND NOT tgisinternal AND tgenabled <> 'D'
UNION
SELECT 'rule ' || rulename, ev_type = '3', ev_type = '2', ev_type = '4'
FROM pg_rewrite WHERE ev_class = @table AND ev_enabled <> 'D'
ORDER BY 1`

	checksQuery = `SELECT conname, convalidated FROM pg_constraint WHERE conrelid = @table AND contype = 'c'`

	obstaclesQuery = `SELECT 'row security hides some of its rows from this user' WHERE row_security_active(@table)
UNION ALL
SELECT 'table ' || i.inhrelid::regclass || ' inherits from it, and may have columns of its own'
FROM pg_inherits i JOIN pg_class c ON c.oid = i.inhparent WHERE i.inhparent = @table AND c.relkind = 'r'
UNION ALL
SELECT conname || ' references only its partition ' || confrelid::regclass || '; give each partition a rule of its own'
FROM pg_constraint WHERE contype = 'f' AND conparentid = 0 AND confrelid = ANY (@tree) AND confrelid <> @table
ORDER BY 1`

	relativesQuery = `SELECT n.nspname, c.relname FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.oid = ANY (@tree || ARRAY(SELECT relid::oid FROM pg_partition_ancestors(@table))) AND c.oid <> @table
ORDER BY 1, 2`

	viewSettingsQuery = `SELECT unnest(reloptions) FROM pg_class WHERE oid = @table`

	viewSourcesQuery = `SELECT DISTINCT n.nspname, c.relname, c.relkind = 'v'
FROM pg_rewrite r
JOIN pg_depend d ON d.classid = 'pg_rewrite'::regclass AND d.objid = r.oid AND d.refclassid = 'pg_class'::regclass
JOIN pg_class c ON c.oid = d.refobjid
JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE r.ev_class = @table AND c.oid <> r.ev_class`

	// The actions a and r are NO ACTION and RESTRICT.
	foreignKeysQuery = `SELECT f.conname, n.nspname, c.relname, f.confdeltype NOT IN ('a', 'r') OR f.confupdtype NOT IN ('a', 'r')
FROM pg_constraint f JOIN pg_class c ON c.oid = f.confrelid JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE f.contype = 'f' AND f.conrelid = ANY (@tree) AND f.conparentid = 0
ORDER BY 1`

	publicationsQuery = `SELECT 'publication ' || p.pubname, bool_or(c.relkind = 'r' AND (c.relreplident = 'n'
  OR c.relreplident = 'd' AND NOT EXISTS (SELECT 1 FROM pg_index WHERE indrelid = c.oid AND indisprimary))), bool_or(p.pubdelete)
FROM pg_publication p JOIN pg_publication_tables t USING (pubname)
JOIN pg_namespace n ON n.nspname = t.schemaname JOIN pg_class c ON c.relnamespace = n.oid AND c.relname = t.tablename
WHERE (p.pubinsert OR p.pubdelete) AND c.oid = ANY (@tree)
GROUP BY 1 ORDER BY 1`

	// A view reads with its owner's rights, so it would show rows that row security hides.
	readersQuery = `SELECT DISTINCT CASE WHEN g.grantee = 0 THEN 'PUBLIC' ELSE g.grantee::regrole::text END
FROM pg_class c CROSS JOIN LATERAL aclexplode(coalesce(c.relacl, acldefault('r', c.relowner))) g
WHERE c.oid = @table AND g.privilege_type = 'SELECT' AND NOT c.relrowsecurity AND pg_get_userbyid(g.grantee) <> current_user
  AND (c.relkind = 'v' OR has_schema_privilege(CASE WHEN g.grantee = 0 THEN 'public' ELSE pg_get_userbyid(g.grantee) END, c.relnamespace, 'USAGE'))
ORDER BY 1`

	// Default privileges are granted whoever may read @source. A right to some columns or rows is no right to a copy.
	outsidersQuery = `SELECT DISTINCT CASE WHEN g.grantee = 0 THEN 'PUBLIC' ELSE g.grantee::regrole::text END, g.grantee
FROM pg_class c CROSS JOIN LATERAL aclexplode(c.relacl) g
CROSS JOIN LATERAL (SELECT CASE WHEN g.grantee = 0 THEN 'public' ELSE pg_get_userbyid(g.grantee) END AS name) r
WHERE c.oid = @table AND g.grantee <> c.relowner AND NOT EXISTS (SELECT 1 FROM pg_class s
  WHERE s.oid = @source AND NOT s.relrowsecurity AND has_table_privilege(r.name, s.oid, 'SELECT') AND has_schema_privilege(r.name, s.relnamespace, 'USAGE'))
ORDER BY 1`

	// Whoever may update and delete the rows of @source may be the next to run its rule, which writes the archives.
	writersQuery = `SELECT CASE WHEN g.grantee = 0 THEN 'PUBLIC' ELSE g.grantee::regrole::text END, string_agg(DISTINCT g.privilege_type, ', ')
FROM pg_class c CROSS JOIN LATERAL aclexplode(c.relacl) g
CROSS JOIN LATERAL (SELECT CASE WHEN g.grantee = 0 THEN 'public' ELSE pg_get_userbyid(g.grantee) END AS name) r
WHERE c.oid = @table AND g.grantee <> c.relowner AND g.privilege_type <> 'SELECT' AND NOT EXISTS (SELECT 1 FROM pg_class s
  WHERE s.oid = @source AND c.relkind <> 'v' AND g.privilege_type IN ('INSERT', 'UPDATE', 'DELETE')
    AND has_table_privilege(r.name, s.oid, 'UPDATE') AND has_table_privilege(r.name, s.oid, 'DELETE'))
GROUP BY 1 ORDER BY 1`

	treeGranteesQuery = `SELECT n.nspname, c.relname, string_agg(DISTINCT CASE WHEN g.grantee = 0 THEN 'PUBLIC' ELSE g.grantee::regrole::text END, ', ')
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
CROSS JOIN LATERAL (SELECT c.relacl UNION ALL SELECT attacl FROM pg_attribute WHERE attrelid = c.oid AND NOT attisdropped) a (acl)
CROSS JOIN LATERAL aclexplode(a.acl) g
WHERE c.oid = ANY (@tree) AND g.grantee <> c.relowner
GROUP BY 1, 2 ORDER BY 1, 2`

	defaultGrantsQuery = `SELECT CASE WHEN g.grantee = 0 THEN 'PUBLIC' ELSE g.grantee::regrole::text END, string_agg(DISTINCT g.privilege_type, ', '),
  CASE WHEN g.is_grantable THEN 'WITH GRANT OPTION' ELSE '' END
FROM pg_class c JOIN pg_default_acl d ON d.defaclnamespace IN (0, c.relnamespace) CROSS JOIN LATERAL aclexplode(d.defaclacl) g
WHERE c.oid = @table AND d.defaclobjtype = 'r' AND pg_get_userbyid(d.defaclrole) = current_user AND g.grantee NOT IN (d.defaclrole, c.relowner)
GROUP BY 1, 3 ORDER BY 1, 3`

	sizeQuery = `SELECT sum(pg_total_relation_size(oid)), sum(greatest(reltuples, 0) / greatest(relpages, 1) * pages)::bigint, max(pages)
FROM pg_class CROSS JOIN LATERAL (SELECT pg_relation_size(oid) / current_setting('block_size')::int AS pages) p
WHERE oid = ANY (@tree) AND relkind = 'r'`

	filesQuery = `SELECT string_agg(oid || ':' || relfilenode, ',' ORDER BY oid) FROM pg_class WHERE oid = ANY (@tree)`

	// The server keeps this value until the table is next rewritten.
	addedValuesQuery = `SELECT attname, min((@value::text[])[1]), (array_agg(xmin::text ORDER BY age(xmin) DESC))[1] FROM pg_attribute
WHERE attrelid = ANY (@tree) AND atthasmissing AND NOT attisdropped GROUP BY 1`

	partitionsQuery = `SELECT n.nspname, c.relname, a.attname, @bounds
FROM pg_partitioned_table p
JOIN pg_attribute a ON a.attrelid = p.partrelid AND a.attnum = p.partattrs[0]
LEFT JOIN pg_inherits i ON i.inhparent = p.partrelid
LEFT JOIN pg_class c ON c.oid = i.inhrelid AND c.relkind IN ('r', 'p')
LEFT JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE p.partrelid = @table AND p.partstrat = 'r' AND p.partnatts = 1
ORDER BY 4`
)

// oidOf looks a table up in the catalogue, which unlike a cast needs no right on the schema.
func oidOf(table conn.Name) string {
	if table.Schema == temporarySchema {
		return "(SELECT oid FROM pg_class WHERE relnamespace = pg_my_temp_schema() AND relname = " + conn.Bind(table.Object) + ")"
	}
	return "(SELECT c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE n.nspname = " +
		conn.Bind(table.Schema) + " AND c.relname = " + conn.Bind(table.Object) + ")"
}

// Outsiders implements conn.CatalogQueries.
func (*Engine) Outsiders(made, source conn.Name) conn.OutsiderQueries {
	fill := strings.NewReplacer("@table", oidOf(made), "@source", oidOf(source)).Replace
	return conn.OutsiderQueries{Ungranted: fill(outsidersQuery), Writers: fill(writersQuery)}
}

// Describe implements conn.CatalogQueries.
func (e *Engine) Describe(table conn.Name) conn.TableQueries {
	oid := oidOf(table)
	fill := strings.NewReplacer("@table", oid, "@tree", "ARRAY(SELECT relid::oid FROM pg_partition_tree("+oid+") UNION SELECT "+oid+")",
		// These texts are stored, so they must not depend on the time zone.
		"@value", textInUTC("attmissingval"), "@bounds", textInUTC("pg_get_expr(c.relpartbound, c.oid)")).Replace
	return conn.TableQueries{
		Facts: fill(factsQuery), Columns: fill(columnsQuery), Indexes: fill(indexesQuery), References: fill(referencesQuery), Triggers: fill(triggersQuery),
		Checks: fill(checksQuery), Obstacles: fill(obstaclesQuery), ViewSettings: fill(viewSettingsQuery), ViewSources: fill(viewSourcesQuery),
		ForeignKeys: fill(foreignKeysQuery), Publications: fill(publicationsQuery), Readers: fill(readersQuery),
		Size: fill(sizeQuery), Files: fill(filesQuery), AddedValues: fill(addedValuesQuery), Partitions: fill(partitionsQuery),
		Relatives: fill(relativesQuery), Reads: fill(viewSourcesQuery), TreeGrantees: fill(treeGranteesQuery), DefaultGrants: fill(defaultGrantsQuery),
	}
}

// Column implements conn.CatalogQueries.
func (*Engine) Column(row conn.Row) conn.Column {
	return conn.Column{
		Name: row[0], Type: row[1], Collation: row[2], Portable: row[3], Shape: shapeOf(row[4], int(row.Int(5))),
		Required: row.Bool(6), Identity: row.Bool(7), Generated: row.Bool(8), Expression: row[9], ID: row[10],
		PointsElsewhere: row.Bool(11), TypeRejectsNull: row.Bool(12), Caseless: row.Bool(13), PrintsInZone: row.Bool(14), Labels: row[15],
	}
}

// Indexes implements conn.CatalogQueries.
func (*Engine) Indexes(rows []conn.Row) []conn.Index {
	var indexes []conn.Index
	for i, row := range rows {
		if i == 0 || row[0] != rows[i-1][0] {
			indexes = append(indexes, conn.Index{Constraint: row[1], Definition: row[2], Unique: row.Bool(4)})
		}
		index := &indexes[len(indexes)-1]
		index.Columns = append(index.Columns, row[3])
	}
	return indexes
}
