package columnar

// Limits on what a file may claim. Real files stay far below all of them.
const (
	maxFooterBytes = 128 << 20
	maxHeaderBytes = 16 << 20 // old writers put whole values in a page's statistics
	maxPageBytes   = 512 << 20
	maxGroupRows   = 1 << 26
	maxListItems   = 1 << 20 // columns, row groups or footer keys
	maxDepth       = 100     // of nested columns, and of Thrift structures

	// Work and memory follow the rows, and a few bytes can claim any number of
	// them. So a file may hold freeRows, and maxRowsPerByte more for each byte of its pages.
	freeRows       = 1 << 20
	maxRowsPerByte = 256

	// maxListWeight bounds all the lists of a footer together. An item weighs one,
	// or structWeight if it is a structure, which takes far more memory than bytes.
	maxListWeight = 1 << 23
	structWeight  = 4
)

// Sizes that keep work in the processor's cache, and requests few.
const (
	maxRunSlots       = 1 << 15
	tailBytes         = 32 << 10  // read at first, in the hope that it holds the footer
	mergeGapBytes     = 128 << 10 // two reads this close become one
	pieceBytes        = 128 << 20
	pageRows          = 20_000 // of new pages, as in Spark
	pageBytes         = 1 << 20
	dictionaryBytes   = pageBytes
	dictionaryEntries = 1 << 15
	categoriesBytes   = maxPageBytes / 2
	maxBoundBytes     = 1 << 10 // longer minima and maxima are left out
)
