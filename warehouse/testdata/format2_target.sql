-- Format 2 on PostgreSQL: pg_dump, without its comments and settings, of a target that the release that brought format 2 wrote.
-- It must never change. The source was erp_format2 at 127.0.0.1:39621.
CREATE SCHEMA lakearchive;
CREATE SCHEMA silver;
CREATE TABLE lakearchive.account (
    id bigint NOT NULL,
    attempt character varying(36) NOT NULL,
    batch bigint NOT NULL,
    event character varying(16) NOT NULL,
    kind character varying(16) NOT NULL,
    archive_schema character varying(128) NOT NULL,
    archive_name character varying(128) NOT NULL,
    source_schema character varying(128) NOT NULL,
    source_table character varying(128) NOT NULL,
    root_schema character varying(128) NOT NULL,
    root_table character varying(128) NOT NULL,
    rule_name character varying(128) NOT NULL,
    selection character varying(16) NOT NULL,
    row_count bigint NOT NULL,
    row_hash bigint NOT NULL
);
ALTER TABLE lakearchive.account ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME lakearchive.account_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE lakearchive.format (
    version bigint NOT NULL
);
CREATE TABLE lakearchive.history (
    id bigint NOT NULL,
    token character varying(36) NOT NULL,
    rule_name character varying(128) NOT NULL,
    action character varying(16) NOT NULL,
    mode character varying(16) NOT NULL,
    source_table text NOT NULL,
    cutoff date,
    scheduled boolean NOT NULL,
    status character varying(16) NOT NULL,
    started_at timestamp(6) with time zone NOT NULL,
    finished_at timestamp(6) with time zone,
    batches bigint NOT NULL,
    rows_retired bigint NOT NULL,
    rows_purged bigint NOT NULL,
    rows_restored bigint NOT NULL,
    rows_held bigint NOT NULL,
    message text
);
ALTER TABLE lakearchive.history ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME lakearchive.history_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE lakearchive.layouts (
    id character varying(64) NOT NULL,
    layout text NOT NULL
);
CREATE TABLE lakearchive.marks (
    id bigint NOT NULL,
    source_table text NOT NULL,
    rule_name character varying(128) NOT NULL,
    selection character varying(16) NOT NULL,
    marked_at timestamp(6) with time zone NOT NULL
);
ALTER TABLE lakearchive.marks ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME lakearchive.marks_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE lakearchive.objects (
    id character varying(64) NOT NULL,
    kind character varying(16) NOT NULL,
    schema_name character varying(128) NOT NULL,
    object_name character varying(128) NOT NULL,
    source_database character varying(128) NOT NULL,
    source_schema character varying(128) NOT NULL,
    source_table character varying(128) NOT NULL,
    detail character varying(64) NOT NULL
);
CREATE TABLE lakearchive.pending (
    id bigint NOT NULL,
    attempt character varying(36) NOT NULL,
    batch bigint NOT NULL,
    event character varying(16) NOT NULL,
    archive_schema character varying(128) NOT NULL,
    archive_name character varying(128) NOT NULL,
    row_hash bigint NOT NULL
);
ALTER TABLE lakearchive.pending ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME lakearchive.pending_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE lakearchive.transfers (
    transfer bigint NOT NULL,
    batch bigint NOT NULL,
    detail text NOT NULL
);
CREATE TABLE silver.archived_archive (
    id integer NOT NULL,
    day date,
    note text,
    archived_at timestamp with time zone,
    lakearchive_sealed_at timestamp(6) with time zone,
    lakearchive_batch bigint,
    lakearchive_rule character varying(128)
);
CREATE TABLE silver.archived_lines_archive (
    id integer NOT NULL,
    n integer NOT NULL,
    amount numeric(12,2),
    archived_at timestamp with time zone,
    lakearchive_sealed_at timestamp(6) with time zone,
    lakearchive_batch bigint,
    lakearchive_rule character varying(128)
);
CREATE TABLE silver.killed_mark_archive (
    id integer NOT NULL,
    day date,
    note text,
    archived_at timestamp with time zone,
    lakearchive_sealed_at timestamp(6) with time zone,
    lakearchive_batch bigint,
    lakearchive_rule character varying(128)
);
CREATE TABLE silver.killed_mark_lines_archive (
    id integer NOT NULL,
    n integer NOT NULL,
    amount numeric(12,2),
    archived_at timestamp with time zone,
    lakearchive_sealed_at timestamp(6) with time zone,
    lakearchive_batch bigint,
    lakearchive_rule character varying(128)
);
CREATE TABLE silver.killed_purge_archive (
    id integer NOT NULL,
    day date,
    note text,
    archived_at timestamp with time zone,
    lakearchive_sealed_at timestamp(6) with time zone,
    lakearchive_batch bigint,
    lakearchive_rule character varying(128)
);
CREATE TABLE silver.killed_purge_lines_archive (
    id integer NOT NULL,
    n integer NOT NULL,
    amount numeric(12,2),
    archived_at timestamp with time zone,
    lakearchive_sealed_at timestamp(6) with time zone,
    lakearchive_batch bigint,
    lakearchive_rule character varying(128)
);
CREATE TABLE silver.killed_restore_archive (
    id integer NOT NULL,
    day date,
    note text,
    archived_at timestamp with time zone,
    lakearchive_sealed_at timestamp(6) with time zone,
    lakearchive_batch bigint,
    lakearchive_rule character varying(128)
);
CREATE TABLE silver.killed_restore_lines_archive (
    id integer NOT NULL,
    n integer NOT NULL,
    amount numeric(12,2),
    archived_at timestamp with time zone,
    lakearchive_sealed_at timestamp(6) with time zone,
    lakearchive_batch bigint,
    lakearchive_rule character varying(128)
);
INSERT INTO lakearchive.format VALUES
	(2);
INSERT INTO lakearchive.layouts VALUES
	('lakearchive_object_b5c3308ce160e107', '{"table_id":"16403.727","columns":{"archived_at":"4","day":"2","id":"1","note":"3"}}'),
	('lakearchive_object_ea5ca77d0b0bffe9', '{"table_id":"16410.727","columns":{"amount":"3","archived_at":"4","id":"1","n":"2"}}'),
	('lakearchive_object_85089b01e0fa6393', '{"table_id":"16420.728","columns":{"archived_at":"4","day":"2","id":"1","note":"3"}}'),
	('lakearchive_object_bb991e530e5864fd', '{"table_id":"16427.728","columns":{"amount":"3","archived_at":"4","id":"1","n":"2"}}'),
	('lakearchive_object_1e25e1cdbcb4cebd', '{"table_id":"16437.729","columns":{"archived_at":"4","day":"2","id":"1","note":"3"}}'),
	('lakearchive_object_c2db65da1a5d20d0', '{"table_id":"16444.729","columns":{"amount":"3","archived_at":"4","id":"1","n":"2"}}'),
	('lakearchive_object_d4c9888f8d38f74b', '{"table_id":"16454.730","columns":{"archived_at":"4","day":"2","id":"1","note":"3"}}'),
	('lakearchive_object_d81758dbdee76e26', '{"table_id":"16461.730","columns":{"amount":"3","archived_at":"4","id":"1","n":"2"}}');
INSERT INTO lakearchive.objects VALUES
	('lakearchive_object_b5c3308ce160e107', 'copy', 'silver', 'archived_archive', 'erp_format2 at 127.0.0.1:39621 (2aef26ef68be6cc1)', 'public', 'archived', ''),
	('lakearchive_object_ea5ca77d0b0bffe9', 'copy', 'silver', 'archived_lines_archive', 'erp_format2 at 127.0.0.1:39621 (2aef26ef68be6cc1)', 'public', 'archived_lines', ''),
	('lakearchive_object_85089b01e0fa6393', 'copy', 'silver', 'killed_mark_archive', 'erp_format2 at 127.0.0.1:39621 (2aef26ef68be6cc1)', 'public', 'killed_mark', ''),
	('lakearchive_object_bb991e530e5864fd', 'copy', 'silver', 'killed_mark_lines_archive', 'erp_format2 at 127.0.0.1:39621 (2aef26ef68be6cc1)', 'public', 'killed_mark_lines', ''),
	('lakearchive_object_1e25e1cdbcb4cebd', 'copy', 'silver', 'killed_purge_archive', 'erp_format2 at 127.0.0.1:39621 (2aef26ef68be6cc1)', 'public', 'killed_purge', ''),
	('lakearchive_object_c2db65da1a5d20d0', 'copy', 'silver', 'killed_purge_lines_archive', 'erp_format2 at 127.0.0.1:39621 (2aef26ef68be6cc1)', 'public', 'killed_purge_lines', ''),
	('lakearchive_object_d4c9888f8d38f74b', 'copy', 'silver', 'killed_restore_archive', 'erp_format2 at 127.0.0.1:39621 (2aef26ef68be6cc1)', 'public', 'killed_restore', ''),
	('lakearchive_object_d81758dbdee76e26', 'copy', 'silver', 'killed_restore_lines_archive', 'erp_format2 at 127.0.0.1:39621 (2aef26ef68be6cc1)', 'public', 'killed_restore_lines', '');
INSERT INTO lakearchive.pending OVERRIDING SYSTEM VALUE VALUES
	(5, '396fc0c5-3626-42ce-8d66-b29ae7347c79', 8728644911114137727, 'retired', 'silver', 'killed_purge_archive', 0),
	(6, '396fc0c5-3626-42ce-8d66-b29ae7347c79', 8728644911114137727, 'retired', 'silver', 'killed_purge_lines_archive', 0),
	(9, '45d13e08-6902-4ee2-bd33-354737fa8145', 8126067895258989709, 'restored', 'silver', 'killed_restore_archive', 0),
	(10, '45d13e08-6902-4ee2-bd33-354737fa8145', 8126067895258989709, 'restored', 'silver', 'killed_restore_lines_archive', 0);
INSERT INTO silver.archived_archive VALUES
	(1, '2023-03-01', 'note 1', NULL, '2027-01-02 12:39:04+00', 6130721614693284986, 'archived'),
	(2, '2024-03-01', 'note 2', NULL, '2027-01-02 12:39:04+00', 6130721614693284986, 'archived'),
	(3, '2025-03-01', 'note 3', '2027-01-02 12:39:04+00', NULL, 2617047989856153867, 'archived');
INSERT INTO silver.archived_lines_archive VALUES
	(1, 1, 11.25, NULL, '2027-01-02 12:39:04+00', 6130721614693284986, 'archived'),
	(2, 1, 21.25, NULL, '2027-01-02 12:39:04+00', 6130721614693284986, 'archived'),
	(1, 2, 12.25, NULL, '2027-01-02 12:39:04+00', 6130721614693284986, 'archived'),
	(2, 2, 22.25, NULL, '2027-01-02 12:39:04+00', 6130721614693284986, 'archived'),
	(3, 1, 31.25, '2027-01-02 12:39:04+00', NULL, 2617047989856153867, 'archived'),
	(3, 2, 32.25, '2027-01-02 12:39:04+00', NULL, 2617047989856153867, 'archived');
INSERT INTO silver.killed_mark_archive VALUES
	(1, '2023-03-01', 'note 1', '2027-01-02 12:39:05+00', NULL, 5556951723946277333, 'killed_mark'),
	(2, '2024-03-01', 'note 2', '2027-01-02 12:39:05+00', NULL, 5556951723946277333, 'killed_mark'),
	(3, '2025-03-01', 'note 3', '2027-01-02 12:39:05+00', NULL, 5556951723946277333, 'killed_mark');
INSERT INTO silver.killed_mark_lines_archive VALUES
	(1, 1, 11.25, '2027-01-02 12:39:05+00', NULL, 5556951723946277333, 'killed_mark'),
	(2, 1, 21.25, '2027-01-02 12:39:05+00', NULL, 5556951723946277333, 'killed_mark'),
	(3, 1, 31.25, '2027-01-02 12:39:05+00', NULL, 5556951723946277333, 'killed_mark'),
	(1, 2, 12.25, '2027-01-02 12:39:05+00', NULL, 5556951723946277333, 'killed_mark'),
	(2, 2, 22.25, '2027-01-02 12:39:05+00', NULL, 5556951723946277333, 'killed_mark'),
	(3, 2, 32.25, '2027-01-02 12:39:05+00', NULL, 5556951723946277333, 'killed_mark');
INSERT INTO silver.killed_purge_archive VALUES
	(1, '2023-03-01', 'note 1', NULL, '2027-01-02 12:39:05+00', 4713001861505037171, 'killed_purge'),
	(2, '2024-03-01', 'note 2', '2027-01-02 12:39:05+00', '2027-01-02 12:39:05+00', 8728644911114137727, 'killed_purge'),
	(3, '2025-03-01', 'note 3', '2027-01-02 12:39:05+00', '2027-01-02 12:39:05+00', 8728644911114137727, 'killed_purge');
INSERT INTO silver.killed_purge_lines_archive VALUES
	(1, 1, 11.25, NULL, '2027-01-02 12:39:05+00', 4713001861505037171, 'killed_purge'),
	(1, 2, 12.25, NULL, '2027-01-02 12:39:05+00', 4713001861505037171, 'killed_purge'),
	(2, 1, 21.25, '2027-01-02 12:39:05+00', '2027-01-02 12:39:05+00', 8728644911114137727, 'killed_purge'),
	(3, 1, 31.25, '2027-01-02 12:39:05+00', '2027-01-02 12:39:05+00', 8728644911114137727, 'killed_purge'),
	(2, 2, 22.25, '2027-01-02 12:39:05+00', '2027-01-02 12:39:05+00', 8728644911114137727, 'killed_purge'),
	(3, 2, 32.25, '2027-01-02 12:39:05+00', '2027-01-02 12:39:05+00', 8728644911114137727, 'killed_purge');
INSERT INTO silver.killed_restore_archive VALUES
	(2, '2024-03-01', 'note 2', NULL, '2027-01-02 12:39:05+00', 4828936674562797235, 'killed_restore'),
	(3, '2025-03-01', 'note 3', NULL, '2027-01-02 12:39:05+00', 4828936674562797235, 'killed_restore'),
	(1, '2023-03-01', 'note 1', NULL, '2027-01-02 12:39:05+00', 8126067895258989709, 'killed_restore');
INSERT INTO silver.killed_restore_lines_archive VALUES
	(2, 1, 21.25, NULL, '2027-01-02 12:39:05+00', 4828936674562797235, 'killed_restore'),
	(3, 1, 31.25, NULL, '2027-01-02 12:39:05+00', 4828936674562797235, 'killed_restore'),
	(2, 2, 22.25, NULL, '2027-01-02 12:39:05+00', 4828936674562797235, 'killed_restore'),
	(3, 2, 32.25, NULL, '2027-01-02 12:39:05+00', 4828936674562797235, 'killed_restore'),
	(1, 1, 11.25, NULL, '2027-01-02 12:39:05+00', 8126067895258989709, 'killed_restore'),
	(1, 2, 12.25, NULL, '2027-01-02 12:39:05+00', 8126067895258989709, 'killed_restore');
SELECT pg_catalog.setval('lakearchive.account_id_seq', 1, false);
SELECT pg_catalog.setval('lakearchive.history_id_seq', 1, false);
SELECT pg_catalog.setval('lakearchive.marks_id_seq', 1, false);
SELECT pg_catalog.setval('lakearchive.pending_id_seq', 10, true);
ALTER TABLE ONLY lakearchive.account
    ADD CONSTRAINT account_pkey PRIMARY KEY (id);
ALTER TABLE ONLY lakearchive.format
    ADD CONSTRAINT format_pkey PRIMARY KEY (version);
ALTER TABLE ONLY lakearchive.history
    ADD CONSTRAINT history_pkey PRIMARY KEY (id);
ALTER TABLE ONLY lakearchive.history
    ADD CONSTRAINT history_token_key UNIQUE (token);
ALTER TABLE ONLY lakearchive.layouts
    ADD CONSTRAINT layouts_pkey PRIMARY KEY (id);
ALTER TABLE ONLY lakearchive.marks
    ADD CONSTRAINT marks_pkey PRIMARY KEY (id);
ALTER TABLE ONLY lakearchive.objects
    ADD CONSTRAINT objects_pkey PRIMARY KEY (id);
ALTER TABLE ONLY lakearchive.pending
    ADD CONSTRAINT pending_pkey PRIMARY KEY (id);
ALTER TABLE ONLY lakearchive.transfers
    ADD CONSTRAINT transfers_pkey PRIMARY KEY (transfer, batch);
ALTER TABLE ONLY silver.killed_purge_archive
    ADD CONSTRAINT lakearchive_key_1e25e1cdbcb4cebd PRIMARY KEY (id);
ALTER TABLE ONLY silver.killed_mark_archive
    ADD CONSTRAINT lakearchive_key_85089b01e0fa6393 PRIMARY KEY (id);
ALTER TABLE ONLY silver.archived_archive
    ADD CONSTRAINT lakearchive_key_b5c3308ce160e107 PRIMARY KEY (id);
ALTER TABLE ONLY silver.killed_mark_lines_archive
    ADD CONSTRAINT lakearchive_key_bb991e530e5864fd PRIMARY KEY (id, n);
ALTER TABLE ONLY silver.killed_purge_lines_archive
    ADD CONSTRAINT lakearchive_key_c2db65da1a5d20d0 PRIMARY KEY (id, n);
ALTER TABLE ONLY silver.killed_restore_archive
    ADD CONSTRAINT lakearchive_key_d4c9888f8d38f74b PRIMARY KEY (id);
ALTER TABLE ONLY silver.killed_restore_lines_archive
    ADD CONSTRAINT lakearchive_key_d81758dbdee76e26 PRIMARY KEY (id, n);
ALTER TABLE ONLY silver.archived_lines_archive
    ADD CONSTRAINT lakearchive_key_ea5ca77d0b0bffe9 PRIMARY KEY (id, n);
