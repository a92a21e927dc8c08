-- Format 1 on PostgreSQL: pg_dump, without its comments and settings, of a target that the first release (ea8aea4) wrote.
-- It must never change. The source was erp_format1 at 127.0.0.1:44647.
CREATE SCHEMA lakearchive;
CREATE SCHEMA silver;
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
CREATE TABLE silver.archived_archive (
    id integer NOT NULL,
    day date,
    note text,
    archived_at timestamp with time zone,
    lakearchive_sealed_at timestamp(6) with time zone
);
CREATE TABLE silver.archived_lines_archive (
    id integer NOT NULL,
    n integer NOT NULL,
    amount numeric(12,2),
    archived_at timestamp with time zone,
    lakearchive_sealed_at timestamp(6) with time zone
);
CREATE TABLE silver.killed_mark_archive (
    id integer NOT NULL,
    day date,
    note text,
    archived_at timestamp with time zone,
    lakearchive_sealed_at timestamp(6) with time zone
);
CREATE TABLE silver.killed_mark_lines_archive (
    id integer NOT NULL,
    n integer NOT NULL,
    amount numeric(12,2),
    archived_at timestamp with time zone,
    lakearchive_sealed_at timestamp(6) with time zone
);
CREATE TABLE silver.killed_purge_archive (
    id integer NOT NULL,
    day date,
    note text,
    archived_at timestamp with time zone,
    lakearchive_sealed_at timestamp(6) with time zone
);
CREATE TABLE silver.killed_purge_lines_archive (
    id integer NOT NULL,
    n integer NOT NULL,
    amount numeric(12,2),
    archived_at timestamp with time zone,
    lakearchive_sealed_at timestamp(6) with time zone
);
CREATE TABLE silver.killed_restore_archive (
    id integer NOT NULL,
    day date,
    note text,
    archived_at timestamp with time zone,
    lakearchive_sealed_at timestamp(6) with time zone
);
CREATE TABLE silver.killed_restore_lines_archive (
    id integer NOT NULL,
    n integer NOT NULL,
    amount numeric(12,2),
    archived_at timestamp with time zone,
    lakearchive_sealed_at timestamp(6) with time zone
);
INSERT INTO lakearchive.format VALUES
	(1);
INSERT INTO lakearchive.objects VALUES
	('lakearchive_object_b5c3308ce160e107', 'copy', 'silver', 'archived_archive', 'erp_format1 at 127.0.0.1:44647 (d65055df4c66b68b)', 'public', 'archived', ''),
	('lakearchive_object_ea5ca77d0b0bffe9', 'copy', 'silver', 'archived_lines_archive', 'erp_format1 at 127.0.0.1:44647 (d65055df4c66b68b)', 'public', 'archived_lines', ''),
	('lakearchive_child_aaa2e8376b0dcd35', 'child', 'public', 'archived_lines', 'erp_format1 at 127.0.0.1:44647 (d65055df4c66b68b)', 'public', 'archived', 'lakearchive_child_f52a3d9175a36183'),
	('lakearchive_object_85089b01e0fa6393', 'copy', 'silver', 'killed_mark_archive', 'erp_format1 at 127.0.0.1:44647 (d65055df4c66b68b)', 'public', 'killed_mark', ''),
	('lakearchive_object_bb991e530e5864fd', 'copy', 'silver', 'killed_mark_lines_archive', 'erp_format1 at 127.0.0.1:44647 (d65055df4c66b68b)', 'public', 'killed_mark_lines', ''),
	('lakearchive_child_ddf5aeac69b68320', 'child', 'public', 'killed_mark_lines', 'erp_format1 at 127.0.0.1:44647 (d65055df4c66b68b)', 'public', 'killed_mark', 'lakearchive_child_605f25ec3d63b834'),
	('lakearchive_object_1e25e1cdbcb4cebd', 'copy', 'silver', 'killed_purge_archive', 'erp_format1 at 127.0.0.1:44647 (d65055df4c66b68b)', 'public', 'killed_purge', ''),
	('lakearchive_object_c2db65da1a5d20d0', 'copy', 'silver', 'killed_purge_lines_archive', 'erp_format1 at 127.0.0.1:44647 (d65055df4c66b68b)', 'public', 'killed_purge_lines', ''),
	('lakearchive_child_9dd72885ecb130c4', 'child', 'public', 'killed_purge_lines', 'erp_format1 at 127.0.0.1:44647 (d65055df4c66b68b)', 'public', 'killed_purge', 'lakearchive_child_d23bdae62f740c92'),
	('lakearchive_object_d4c9888f8d38f74b', 'copy', 'silver', 'killed_restore_archive', 'erp_format1 at 127.0.0.1:44647 (d65055df4c66b68b)', 'public', 'killed_restore', ''),
	('lakearchive_object_d81758dbdee76e26', 'copy', 'silver', 'killed_restore_lines_archive', 'erp_format1 at 127.0.0.1:44647 (d65055df4c66b68b)', 'public', 'killed_restore_lines', ''),
	('lakearchive_child_84130cbc3e5792e9', 'child', 'public', 'killed_restore_lines', 'erp_format1 at 127.0.0.1:44647 (d65055df4c66b68b)', 'public', 'killed_restore', 'lakearchive_child_7f8d32b3325fe157');
INSERT INTO silver.archived_archive VALUES
	(1, '2023-03-01', 'note 1', '2027-01-02 12:39:01+00', '2027-01-02 12:39:01+00'),
	(2, '2024-03-01', 'note 2', '2027-01-02 12:39:01+00', '2027-01-02 12:39:01+00'),
	(3, '2025-03-01', 'note 3', '2027-01-02 12:39:01+00', NULL);
INSERT INTO silver.archived_lines_archive VALUES
	(1, 1, 11.25, '2027-01-02 12:39:01+00', '2027-01-02 12:39:01+00'),
	(2, 1, 21.25, '2027-01-02 12:39:01+00', '2027-01-02 12:39:01+00'),
	(1, 2, 12.25, '2027-01-02 12:39:01+00', '2027-01-02 12:39:01+00'),
	(2, 2, 22.25, '2027-01-02 12:39:01+00', '2027-01-02 12:39:01+00'),
	(3, 1, 31.25, '2027-01-02 12:39:01+00', NULL),
	(3, 2, 32.25, '2027-01-02 12:39:01+00', NULL);
INSERT INTO silver.killed_mark_archive VALUES
	(1, '2023-03-01', 'note 1', '2027-01-02 12:39:01+00', NULL),
	(2, '2024-03-01', 'note 2', '2027-01-02 12:39:01+00', NULL),
	(3, '2025-03-01', 'note 3', '2027-01-02 12:39:01+00', NULL);
INSERT INTO silver.killed_mark_lines_archive VALUES
	(1, 1, 11.25, '2027-01-02 12:39:01+00', NULL),
	(2, 1, 21.25, '2027-01-02 12:39:01+00', NULL),
	(3, 1, 31.25, '2027-01-02 12:39:01+00', NULL),
	(1, 2, 12.25, '2027-01-02 12:39:01+00', NULL),
	(2, 2, 22.25, '2027-01-02 12:39:01+00', NULL),
	(3, 2, 32.25, '2027-01-02 12:39:01+00', NULL);
INSERT INTO silver.killed_purge_archive VALUES
	(1, '2023-03-01', 'note 1', '2027-01-02 12:39:02+00', '2027-01-02 12:39:02+00'),
	(2, '2024-03-01', 'note 2', '2027-01-02 12:39:02+00', '2027-01-02 12:39:02+00'),
	(3, '2025-03-01', 'note 3', '2027-01-02 12:39:02+00', '2027-01-02 12:39:02+00');
INSERT INTO silver.killed_purge_lines_archive VALUES
	(1, 1, 11.25, '2027-01-02 12:39:02+00', '2027-01-02 12:39:02+00'),
	(1, 2, 12.25, '2027-01-02 12:39:02+00', '2027-01-02 12:39:02+00'),
	(2, 1, 21.25, '2027-01-02 12:39:02+00', '2027-01-02 12:39:02+00'),
	(3, 1, 31.25, '2027-01-02 12:39:02+00', '2027-01-02 12:39:02+00'),
	(2, 2, 22.25, '2027-01-02 12:39:02+00', '2027-01-02 12:39:02+00'),
	(3, 2, 32.25, '2027-01-02 12:39:02+00', '2027-01-02 12:39:02+00');
INSERT INTO silver.killed_restore_archive VALUES
	(1, '2023-03-01', 'note 1', '2027-01-02 12:39:02+00', '2027-01-02 12:39:02+00'),
	(2, '2024-03-01', 'note 2', '2027-01-02 12:39:02+00', '2027-01-02 12:39:02+00'),
	(3, '2025-03-01', 'note 3', '2027-01-02 12:39:02+00', '2027-01-02 12:39:02+00');
INSERT INTO silver.killed_restore_lines_archive VALUES
	(1, 1, 11.25, '2027-01-02 12:39:02+00', '2027-01-02 12:39:02+00'),
	(2, 1, 21.25, '2027-01-02 12:39:02+00', '2027-01-02 12:39:02+00'),
	(3, 1, 31.25, '2027-01-02 12:39:02+00', '2027-01-02 12:39:02+00'),
	(1, 2, 12.25, '2027-01-02 12:39:02+00', '2027-01-02 12:39:02+00'),
	(2, 2, 22.25, '2027-01-02 12:39:02+00', '2027-01-02 12:39:02+00'),
	(3, 2, 32.25, '2027-01-02 12:39:02+00', '2027-01-02 12:39:02+00');
SELECT pg_catalog.setval('lakearchive.history_id_seq', 1, false);
ALTER TABLE ONLY lakearchive.format
    ADD CONSTRAINT format_pkey PRIMARY KEY (version);
ALTER TABLE ONLY lakearchive.history
    ADD CONSTRAINT history_pkey PRIMARY KEY (id);
ALTER TABLE ONLY lakearchive.history
    ADD CONSTRAINT history_token_key UNIQUE (token);
ALTER TABLE ONLY lakearchive.objects
    ADD CONSTRAINT objects_pkey PRIMARY KEY (id);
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
