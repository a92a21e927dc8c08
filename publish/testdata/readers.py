"""Publishes files that PyArrow wrote, and reads them back with delta-rs and DuckDB.

The argument is the lakearchive binary. Each test has a lake of its own.
"""

import datetime as dt
import json
import os
import re
import subprocess
import sys
import tempfile
import unittest
import uuid
from decimal import Decimal
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from deltalake import DeltaTable, QueryBuilder, write_deltalake

BINARY = sys.argv.pop(1)
UTC = dt.timezone.utc
OLD, NEW = dt.date(2020, 1, 1), dt.date(2026, 1, 1)


class Readers(unittest.TestCase):
    maxDiff = None

    def setUp(self):
        self.lake = Path(self.enterContext(tempfile.TemporaryDirectory(prefix="it's a lake ")))
        self.table = str(self.lake / "tables/e")

    def write(self, name, columns, **options):
        path = self.lake / "data/e" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.table(columns), path, **options)

    def command(self, *args, code=0):
        done = subprocess.run([BINARY, *args, "--lake", self.lake], capture_output=True, text=True)
        self.assertEqual(done.returncode, code, done.stderr)
        return done

    def split(self):
        self.command("split", "--entity", "e", "--date-column", "day", "--before", "2025-01-01")

    def query(self, sql, version=None):
        table = DeltaTable(self.table, version=version)
        return pa.table(QueryBuilder().register("t", table).execute(sql).read_all())

    def published(self):
        """Returns the table by column, once both of delta-rs's readers agree on it."""
        self.command("publish")
        self.command("verify")
        table = DeltaTable(self.table)
        self.assertEqual((table.protocol().min_reader_version, table.protocol().min_writer_version), (1, 2))
        columns = self.query("select * from t order by id").to_pydict()
        self.assertEqual(table.to_pyarrow_table().sort_by("id").to_pydict(), columns)
        del columns["lakearchive_side"]
        return columns

    def test_types_that_delta_takes_are_not_written_again(self):
        at = dt.datetime(2024, 2, 29, 23, 59, 59, 123000, UTC)
        columns = {
            "id": [1, 2],
            "tiny": pa.array([-128, None], pa.int8()),
            "single": pa.array([1.5, None], pa.float32()),
            "$Amount-17": pa.array([Decimal("-1.23456"), None], pa.decimal128(38, 5)),
            "day": [dt.date(1, 1, 1), dt.date(9999, 12, 31)],
            "millis": pa.array([at, None], pa.timestamp("ms", "UTC")),
            "wall_clock": pa.array([at, None], pa.timestamp("us")),
            "bytes": [b"\xff", None],
            "a.b": [True, None],
            "list": [[1, None], None],
            "struct": [{"x": "y"}, None],
            "map": pa.array([[("k", 1)], None], pa.map_(pa.string(), pa.int32())),
        }
        self.write("a.parquet", columns)
        self.assertEqual(self.published(), pa.table(columns).to_pydict() | {"wall_clock": [at, None]})
        self.assertEqual([p.read_bytes() for p in Path(self.table).rglob("part-*")], [(self.lake / "data/e/a.parquet").read_bytes()])

    def test_other_types_are_converted(self):
        at, key = dt.datetime(1969, 12, 31, 23, 59, 59, 123456, UTC), uuid.UUID(int=7).bytes
        self.write("a.parquet", {
            "id": [1, 2],
            "u8": pa.array([255, None], pa.uint8()),
            "u32": pa.array([2**32 - 1, None], pa.uint32()),
            "u64": pa.array([2**64 - 1, None], pa.uint64()),
            "nanos": pa.array([at, None], pa.timestamp("ns")),
            "time": [dt.time(9, 15, 0, 120000), None],
            "key": pa.array([key, None], pa.uuid()),
            "nothing": pa.nulls(2),
        })
        self.assertEqual(self.published(), {
            "id": [1, 2], "u8": [255, None], "u32": [2**32 - 1, None], "u64": [2**64 - 1, None], "nanos": [at, None],
            "time": ["09:15:00.120", None], "key": [key, None], "nothing": [None, None],
        })

    def test_names_that_delta_refuses(self):
        self.write("a.parquet", {"id": [1], "Net (EUR)": [1], "Net__EUR_": [2], "ID": [3], "lakearchive_side": ["mine"], "Name": ["a"]})
        self.write("b.parquet", {"id": [2], "name": ["b"]})
        self.assertEqual(self.published(), {
            "id": [1, 2], "Net__EUR__2": [1, None], "Net__EUR_": [2, None], "ID_2": [3, None],
            "lakearchive_side_2": ["mine", None], "Name": ["a", "b"],
        })

    def test_a_renamed_column_is_the_same_one_in_every_file(self):
        self.write("a.parquet", {"id": [1], "a b": [10], "a_b": [11], "Sum": [12], "sum": [13]})
        self.write("b.parquet", {"id": [2], "a b": [20], "sum": [23]})
        want = {"id": [1, 2], "a_b_2": [10, 20], "a_b": [11, None], "Sum": [12, None], "sum_2": [13, 23]}
        self.assertEqual(self.published(), want)
        self.write("c.parquet", {"id": [3], "a b": [30], "sum": [33]})  # whose names the log must supply
        self.assertEqual(self.published(), {
            "id": [1, 2, 3], "a_b_2": [10, 20, 30], "a_b": [11, None, None], "Sum": [12, None, None], "sum_2": [13, 23, 33],
        })

    def test_a_column_without_a_name(self):
        self.write("a.parquet", {"id": [1], "": [2], "_": [3]})
        self.assertEqual(self.published(), {"id": [1], "__2": [2], "_": [3]})

    def test_nanoseconds_are_cut_to_the_microsecond(self):
        self.write("a.parquet", {"id": [1, 2], "at": pa.array([1_999, -1], pa.timestamp("ns"))})
        self.write("b.parquet", {"id": [3], "at": pa.array([None], pa.timestamp("ns"))})
        epoch, tick = dt.datetime(1970, 1, 1, tzinfo=UTC), dt.timedelta(microseconds=1)
        self.assertEqual(self.published()["at"], [epoch + tick, epoch - tick, None])

    def test_a_producer_that_was_pointed_at_the_live_side(self):
        self.write("a.parquet", {"id": [0], "day": [NEW]})
        self.split()
        self.command("split", "--entity", "e", "--rewritten", "add")
        for ids in ([1, 5, 9], [1, 6, 9]):
            self.write("data/part-0.parquet", {"id": ids, "day": [NEW] * 3}, compression="none")
            self.assertEqual(self.published()["id"], [0, *ids])
        self.assertEqual(self.query("select id from t order by id", version=0)["id"].to_pylist(), [0, 1, 5, 9])
        self.assertNotIn('"dataChange":false', Path(self.table, f"_delta_log/{1:020}.json").read_text())
        # The file that the split moved is out of the producer's reach, so it is linked.
        self.assertEqual(sorted(p.stat().st_nlink for p in (self.lake / "data/e/data").glob("*.parquet")), [1, 2])

    def test_repair_tells_files_with_equal_footers_apart(self):
        for name, ids in (("a", [1, 5, 9]), ("b", [1, 6, 9])):
            self.write(name + ".parquet", {"id": ids, "day": [OLD] * 3}, compression="none")
        self.command("split", "--entity", "e", "--date-column", "day", "--before", "2025-01-01", "--rewritten", "add")
        self.published()
        for lost in list((self.lake / "data/e/archive").glob("*.parquet")):
            lost.unlink()
            self.command("verify", "--repair")
            self.assertEqual(sorted(pq.read_table(self.lake / "data/e/archive")["id"].to_pylist()), [1, 1, 5, 6, 9, 9])

    def test_verify_names_a_copy_that_it_cannot_bring_back(self):
        self.write("a.parquet", {"id": [1], "Net Sum": [2], "day": [OLD]})
        self.split()
        self.published()
        next((self.lake / "data/e/archive").glob("*.parquet")).unlink()
        copy = next(Path(self.table).glob("lakearchive_side=archive/*"))
        self.assertIn(copy.name + " holds the rows of", self.command("verify", "--repair", code=4).stdout)

    def test_a_fabric_shortcut_never_has_the_name_of_a_view(self):
        self.write("a.parquet", {"id": [1]})
        self.write("../e_archive/a.parquet", {"id": [2]})
        self.command("publish")
        sql = self.command("views", "--engine", "fabric").stdout
        self.assertIn("VIEW [dbo].[e_archive] AS", sql)
        self.assertEqual(set(re.findall(r"FROM \[dbo]\.\[(\w+)]", sql)), {"e", "e_archive_table"})
        self.assertEqual(re.findall(r"Table shortcut (\w+):", sql), ["e", "e_archive_table"])

    def test_added_widened_and_renamed_columns_follow(self):
        first = {"id": pa.array([1], pa.int32()), "n": [2], "sum": pa.array([Decimal("1.5")], pa.decimal128(5, 1)), "old": ["x"]}
        self.write("a.parquet", first)
        self.published()
        self.write("b.parquet", {"id": [2**40], "n": [0.5], "sum": pa.array([Decimal("0.125")], pa.decimal128(9, 3)), "added": [True]})
        self.assertEqual(self.published(), {
            "id": [1, 2**40], "n": [2.0, 0.5], "sum": [Decimal("1.5"), Decimal("0.125")], "old": ["x", None], "added": [None, True],
        })
        self.assertEqual(len(list(Path(self.table).rglob("part-*"))), 3)  # a.parquet as it was, and widened
        self.assertEqual(self.query("select count(*) as n from t where id = 1 and n = 2")["n"][0].as_py(), 1)
        self.write("a.parquet", pa.table(first).rename_columns({"old": "new"}))
        renamed = self.published()
        self.assertEqual((renamed["new"], "old" in renamed), (["x", None], False))
        self.assertEqual(self.query("select old from t", version=0).to_pydict(), {"old": ["x"]})

    def test_types_without_a_common_one_stop_publishing(self):
        self.write("a.parquet", {"id": [1], "n": [2**53 + 1]})
        self.published()
        for value, message in (("text", 'column "n" is'), (0.5, 'column "n" of')):
            self.write("b.parquet", {"id": [2], "n": [value]})
            self.assertIn(message, self.command("publish", code=1).stderr)
            self.assertEqual(self.query("select n from t").to_pydict(), {"n": [2**53 + 1]})
        self.write("b.parquet", {"id": [2], "n": [3]})
        self.assertEqual(self.published()["n"], [2**53 + 1, 3])

    def test_a_file_that_is_written_again_under_the_same_footer(self):
        for values in ([1, 5, 9], [1, 6, 9]):
            self.write("a.parquet", {"id": values}, compression="none")
            self.assertEqual(self.published(), {"id": values})
        # PyArrow wrote into the old file, which must not have reached the table's copy.
        self.assertEqual(self.query("select id from t", version=0).to_pydict(), {"id": [1, 5, 9]})

    def filtered(self, late, blank, early):
        """Checks the ids that three filters on the day give, and one on a column without statistics."""
        day = pc.field("day")
        for where, expression, ids in (
            ("day > '2025-01-01'", day > dt.date(2025, 1, 1), late),
            ("day is null", day.is_null(), blank),
            ("day <= '2020-01-01'", day <= OLD, early),
            ("text = 'x'", pc.field("text") == "x", [1]),
        ):
            self.assertEqual(self.query(f"select id from t where {where} order by id")["id"].to_pylist(), ids)
            self.assertEqual(sorted(DeltaTable(self.table).to_pyarrow_table(filters=expression)["id"].to_pylist()), ids)

    def test_statistics_skip_files_and_never_rows(self):
        self.write("a.parquet", {"id": [1, 2], "day": [OLD, None], "text": ["x", "y"]}, row_group_size=1)
        self.write("b.parquet", {"id": [3], "day": [NEW], "text": ["y"]})
        self.write("c.parquet", {"id": [4], "day": pa.array([None], pa.date32()), "text": ["y"]})
        self.published()
        self.filtered([3], [2, 4], [1])
        late = DeltaTable(self.table).to_pyarrow_dataset().get_fragments(pc.field("day") > dt.date(2025, 1, 1))
        self.assertEqual(len(list(late)), 1)

        self.write("d.parquet", {"id": [5], "day": [NEW], "text": ["y"]}, write_statistics=False)
        self.published()
        self.filtered([3, 5], [2, 4], [1])
        self.write("e.parquet", {"id": [6]})
        self.published()
        self.filtered([3, 5], [2, 4, 6], [1])

    def test_a_date_filter_opens_no_other_file(self):
        self.write("a.parquet", {"id": [1], "PostingDate-4": [OLD]})
        self.write("b.parquet", {"id": [2], "PostingDate-4": [NEW]})
        self.published()
        files = pa.table(DeltaTable(self.table).get_add_actions(flatten=True)).to_pylist()
        os.remove(self.table + "/" + next(f["path"] for f in files if f["max.PostingDate-4"] == OLD))
        self.assertEqual(self.query("""select id from t where "PostingDate-4" > '2025-01-01'""")["id"].to_pylist(), [2])

    def test_partitions_follow_the_side(self):
        regions = ["a b+c/é%", "007", None, "EU"]
        rows = {"id": [1, 2, 3, 4], "day": [OLD, NEW, OLD, NEW], "region": regions, "month": ["01", "02", "11", "12"]}
        pq.write_to_dataset(pa.table(rows), self.lake / "data/e", partition_cols=["region", "month"])
        self.published()
        self.split()
        want = rows | {"month": [1, 2, 11, 12]}
        self.assertEqual(self.published(), want)
        self.assertEqual(DeltaTable(self.table).metadata().partition_columns, ["lakearchive_side", "region", "month"])
        self.assertEqual(self.query("select id from t where lakearchive_side = 'archive' and month < 5")["id"].to_pylist(), [1])

        db = duckdb.connect()
        db.execute(self.command("views", "--engine", "duckdb", "--folders").stdout)
        self.assertEqual(db.sql("from e_all order by id").to_arrow_table().to_pydict(), want)
        self.assertEqual(db.sql("select id from e_live order by id").fetchall(), [(2,), (4,)])

    def test_a_key_that_the_files_store_too(self):
        self.write("year=2020/kind=1/a.parquet", {"id": [1], "year": pa.array([2020], pa.int64()), "kind": ["1"]})
        self.assertEqual(self.published(), {"id": [1], "kind_2": ["1"], "year": [2020], "kind": [1]})

    def test_an_entity_without_rows_has_its_columns(self):
        attributes = [{"name": "id", "dataFormat": "Int32", "displayName": "No."}, {"name": "sum", "dataFormat": "Decimal"}]
        (self.lake / "e.cdm.json").write_text(json.dumps({"definitions": [{"hasAttributes": attributes}]}))
        (self.lake / "deltas/e").mkdir(parents=True)
        db = duckdb.connect()
        db.execute(self.command("views", "--engine", "duckdb", "--captions").stdout)
        view = db.sql("from e_all")
        self.assertEqual((view.columns, [str(t) for t in view.types], view.fetchall()), (["No.", "sum"], ["INTEGER", "DECIMAL(20,5)"], []))
        self.assertEqual(self.published(), {"id": [], "sum": []})

        self.write("a.parquet", {"id": [1]})
        self.assertEqual(self.published(), {"id": [1]})
        with self.assertRaisesRegex(duckdb.Error, "print the views again"):
            db.sql("select count(*) from e_all").fetchall()

    def test_another_writer_can_take_the_table_over(self):
        self.write("a.parquet", {"id": [1, 2], "day": [OLD, NEW]})
        self.published()
        DeltaTable(self.table).create_checkpoint()  # which is no commit
        self.split()
        self.published()
        write_deltalake(self.table, pa.table({"id": [3], "day": [NEW], "lakearchive_side": ["live"]}), mode="append")
        self.assertIn("another writer has committed version 2", self.command("restore", "--entity", "e", "--new-names").stderr)
        self.command("publish", code=1)
        self.command("verify", code=4)
        self.command("publish", "--off")
        self.command("verify")
        self.assertEqual(self.query("select id from t order by id")["id"].to_pylist(), [1, 2, 3])


if __name__ == "__main__":
    succeeded = unittest.main(exit=False).result.wasSuccessful()
    os._exit(0 if succeeded else 1)  # PyArrow's threads can abort an orderly exit
