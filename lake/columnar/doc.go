// Package columnar reads, filters and writes Parquet files page by page,
// without ever turning rows into Go values.
//
// What holds for every file that it writes:
//
//   - Each page that it encodes is decoded again before it leaves the package.
//     Each decoded value and level must equal that of its source row, or the
//     write fails with ErrVerification.
//   - Each page that it encodes has a checksum, and each dictionary that it
//     builds holds only entries that are used, except that an ordered categorical
//     column keeps all its categories, in their order.
//   - A row group or a plain page that goes wholly to one output is decoded,
//     to see that it is sound, and copied as it is stored.
//   - A statistic is computed from the values written, or is left out.
//   - A filtered file has its source's schema and footer keys, byte for byte.
//   - A file whose columns were renamed, added or retyped has only the footer
//     keys that choose Spark's calendar. Others may hold a copy of the old schema.
//
// Memory follows the size of a page, not of a file or a row group, apart from
// three bytes per row of a row group that is being filtered. No size that a file
// claims is allocated before it has been checked; limits.go lists the bounds.
package columnar
