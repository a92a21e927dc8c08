package postgres

import (
	"context"
	"database/sql"
	"fmt"
	"io"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/lakearchive/lakearchive/warehouse/internal/conn"
	"github.com/lakearchive/lakearchive/warehouse/internal/list"
)

const (
	// A type modifier that holds a length starts at this value.
	modifierBase = 4
	maxDigits    = 6
	// isoTextType holds a time that is finer than a microsecond, or has an offset of its own.
	isoTextType = "character varying(40)"
)

const (
	// enterZone keeps the zone in a setting of our own too, for textInUTC to return to.
	enterZone = "SELECT set_config('lakearchive.time_zone', set_config('TimeZone', coalesce(nullif(%s, ''), current_setting('TimeZone')), false), false)"
	// inUTC gives an offset, since a name would be looked up for each row.
	inUTC = "(%s AT TIME ZONE INTERVAL '0')"
)

// textInUTC prints a value of any type in UTC, though its statement may hold a user's
// condition that needs another zone. The elements of an array are evaluated in order.
func textInUTC(expression string) string {
	return "(ARRAY[set_config('TimeZone', 'UTC', true), CAST(" + expression + " AS text), set_config('TimeZone', current_setting('lakearchive.time_zone'), true)])[2]"
}

func shapeOf(typeName string, modifier int) conn.Shape {
	size, digits := max(0, modifier-modifierBase), modifier
	if digits < 0 {
		digits = maxDigits
	}
	return map[string]conn.Shape{
		"bool":        {Kind: conn.KindBool},
		"int2":        {Kind: conn.KindInt, Size: 2},
		"int4":        {Kind: conn.KindInt, Size: 4},
		"int8":        {Kind: conn.KindInt, Size: 8},
		"float4":      {Kind: conn.KindFloat, Size: 4},
		"float8":      {Kind: conn.KindFloat, Size: 8},
		"numeric":     {Kind: conn.KindDecimal, Size: size >> 16, Scale: size & 0xffff},
		"varchar":     {Kind: conn.KindText, Size: size},
		"bpchar":      {Kind: conn.KindText, Size: size},
		"text":        {Kind: conn.KindText},
		"json":        {Kind: conn.KindText},
		"jsonb":       {Kind: conn.KindText},
		"xml":         {Kind: conn.KindText},
		"bytea":       {Kind: conn.KindBytes},
		"uuid":        {Kind: conn.KindUUID},
		"date":        {Kind: conn.KindDate},
		"time":        {Kind: conn.KindTime, Scale: digits},
		"timestamp":   {Kind: conn.KindTimestamp, Scale: digits},
		"timestamptz": {Kind: conn.KindInstant, Scale: digits},
	}[typeName]
}

// Declare implements conn.Values, in the spelling of format_type.
func (*Engine) Declare(shape conn.Shape, _ bool) string {
	switch shape.Kind {
	case conn.KindInt:
		return map[int]string{1: "smallint", 2: "smallint", 4: "integer", 8: "bigint"}[shape.Size]
	case conn.KindFloat:
		return map[int]string{4: "real", 8: "double precision"}[shape.Size]
	case conn.KindDecimal:
		return fmt.Sprintf("numeric(%d,%d)", shape.Size, shape.Scale)
	case conn.KindText:
		if shape.Size == 0 {
			return "text"
		}
		return fmt.Sprintf("character varying(%d)", shape.Size)
	case conn.KindTime, conn.KindTimestamp, conn.KindInstant:
		if shape.Scale > maxDigits || shape.KeepsOffset {
			return isoTextType
		}
		return fmt.Sprintf(map[conn.Kind]string{
			conn.KindTime:      "time(%d) without time zone",
			conn.KindTimestamp: "timestamp(%d) without time zone",
			conn.KindInstant:   "timestamp(%d) with time zone",
		}[shape.Kind], shape.Scale)
	default:
		return map[conn.Kind]string{
			conn.KindBool: "boolean", conn.KindBytes: "bytea", conn.KindUUID: "uuid", conn.KindDate: "date",
		}[shape.Kind]
	}
}

// Text implements conn.Values.
func (*Engine) Text(expression string, column conn.Column) string {
	switch {
	case column.Shape.Kind == conn.KindInstant:
		// This is faster than textInUTC. The offset stands before BC, and infinity has none.
		return fmt.Sprintf("replace(replace(CAST("+inUTC+" AS text) || '+00', ' BC+00', '+00 BC'), 'infinity+00', 'infinity')", expression)
	case column.PrintsInZone:
		return textInUTC(expression)
	}
	return "CAST(" + expression + " AS text)"
}

// Plain implements conn.Values.
func (*Engine) Plain(selected string, column conn.Column) string {
	if column.Shape.Kind == conn.KindBool {
		return selected[:1]
	}
	return selected
}

// Value implements conn.Values.
func (*Engine) Value(plain string, column conn.Column) string {
	return "CAST(" + conn.Bind(plain) + " AS " + column.Type + ")"
}

// hash is the Dialect's Hash. It uses the functions by which the server
// partitions by hash, which therefore never change. A column's place is its
// seed. Common types are hashed as they are, which is much faster than by their text.
func (e *Engine) hash(columns []conn.Column) string {
	terms := []string{"0::bigint"}
	for i, column := range columns {
		if column.Name == "" {
			continue
		}
		format, typed := map[conn.Kind]string{
			conn.KindInt: "hashint8extended(%s, %d)",
			// This function ignores the sign, and mixes neither zero nor the exponent.
			conn.KindDecimal:   "hashint8extended(hash_numeric_extended(%s, 1), CASE WHEN %[1]s < 0 THEN -%d ELSE %[2]d END)",
			conn.KindDate:      "timestamp_hash_extended(%s, %d)",
			conn.KindTimestamp: "timestamp_hash_extended(%s, %d)",
			conn.KindInstant:   "timestamp_hash_extended(" + inUTC + ", %d)",
			conn.KindUUID:      "uuid_hash_extended(%s, %d)",
		}[column.Shape.Kind]
		value := e.Quote(column.Name)
		if !typed {
			format, value = `hashtextextended(%s COLLATE "C", %d)`, e.Text(value, column)
		}
		terms = append(terms, "coalesce("+fmt.Sprintf(format, value, i+1)+", 0)")
	}
	return strings.Join(terms, " # ")
}

// Export implements conn.Values.
func (e *Engine) Export(columns []conn.Column, from string, w io.Writer) conn.Transfer {
	selected := list.Map(columns, func(column conn.Column) string {
		switch {
		case column.Name == "":
			return "NULL"
		case column.Shape.Kind == conn.KindInstant || column.PrintsInZone:
			return e.Text(e.Quote(column.Name), column)
		}
		return e.Quote(column.Name)
	})
	return transfer("COPY (SELECT "+strings.Join(selected, ", ")+" FROM "+from+") TO STDOUT",
		func(ctx context.Context, server *pgconn.PgConn, statement string) (pgconn.CommandTag, error) {
			return server.CopyTo(ctx, w, statement)
		})
}

// Load implements conn.Values.
func (e *Engine) Load(table string, columns []conn.Column, r io.Reader) conn.Transfer {
	names := list.Map(conn.Names(columns), e.Quote)
	return transfer("TRUNCATE TABLE "+table+"; COPY "+table+" ("+strings.Join(names, ", ")+") FROM STDIN",
		func(ctx context.Context, server *pgconn.PgConn, statement string) (pgconn.CommandTag, error) {
			return server.CopyFrom(ctx, r, statement)
		})
}

func transfer(statement string, run func(context.Context, *pgconn.PgConn, string) (pgconn.CommandTag, error)) conn.Transfer {
	return conn.Transfer{SQL: statement, Run: func(ctx context.Context, c *sql.Conn) error {
		return withDriver(c, func(server *pgconn.PgConn) error {
			_, err := run(ctx, server, statement)
			return err
		})
	}}
}

// pipeline is the Dialect's Pipeline.
func pipeline(ctx context.Context, c *sql.Conn, statements []conn.Statement) (answers []conn.Answer, err error) {
	var batch pgconn.Batch
	for _, statement := range statements {
		batch.ExecParams(statement.SQL, list.Map(statement.Values, func(value string) []byte { return append([]byte{}, value...) }), nil, nil, nil)
	}
	err = withDriver(c, func(server *pgconn.PgConn) error {
		results, err := server.ExecBatch(ctx, &batch).ReadAll()
		for _, result := range list.Filter(results, func(result *pgconn.Result) bool { return result.Err == nil }) {
			rows := list.Map(result.Rows, func(row [][]byte) conn.Row {
				return list.Map(row, func(value []byte) string { return string(value) })
			})
			answers = append(answers, conn.Answer{Rows: rows, Changed: result.CommandTag.RowsAffected()})
		}
		return err
	})
	return answers, err
}

// withDriver does what database/sql cannot on the connection beneath it.
func withDriver(c *sql.Conn, work func(*pgconn.PgConn) error) error {
	return c.Raw(func(driverConn any) error {
		own, ok := driverConn.(*stdlib.Conn)
		if !ok {
			return fmt.Errorf("a connection of type %T is not PostgreSQL's", driverConn)
		}
		return work(own.Conn().PgConn())
	})
}
