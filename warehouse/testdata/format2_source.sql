-- Format 2 on PostgreSQL: pg_dump, without its comments and settings, of a source that the release that brought format 2 wrote.
-- It must never change. The source was erp_format2 at 127.0.0.1:39621.
CREATE SCHEMA lakearchive;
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
CREATE TABLE public.archived (
    id integer NOT NULL,
    day date,
    note text,
    archived_at timestamp with time zone
);
CREATE TABLE public.archived_lines (
    id integer NOT NULL,
    n integer NOT NULL,
    amount numeric(12,2),
    archived_at timestamp with time zone
);
CREATE TABLE public.killed_mark (
    id integer NOT NULL,
    day date,
    note text,
    archived_at timestamp with time zone
);
CREATE TABLE public.killed_mark_lines (
    id integer NOT NULL,
    n integer NOT NULL,
    amount numeric(12,2),
    archived_at timestamp with time zone
);
CREATE TABLE public.killed_offload (
    id integer NOT NULL,
    day date,
    note text,
    archived_at timestamp with time zone
);
CREATE TABLE public.killed_offload_lines (
    id integer NOT NULL,
    n integer NOT NULL,
    amount numeric(12,2),
    archived_at timestamp with time zone
);
CREATE TABLE public.killed_purge (
    id integer NOT NULL,
    day date,
    note text,
    archived_at timestamp with time zone
);
CREATE TABLE public.killed_purge_lines (
    id integer NOT NULL,
    n integer NOT NULL,
    amount numeric(12,2),
    archived_at timestamp with time zone
);
CREATE TABLE public.killed_restore (
    id integer NOT NULL,
    day date,
    note text,
    archived_at timestamp with time zone
);
CREATE TABLE public.killed_restore_lines (
    id integer NOT NULL,
    n integer NOT NULL,
    amount numeric(12,2),
    archived_at timestamp with time zone
);
CREATE TABLE public.moved (
    id integer NOT NULL,
    day date,
    note text,
    archived_at timestamp with time zone
);
CREATE TABLE public.moved_2023 (
    id integer NOT NULL,
    day date,
    note text,
    archived_at timestamp with time zone,
    CONSTRAINT lakearchive_range_0691b4d3b775918f CHECK (((day >= '2023-01-01'::date) AND (day < '2024-01-01'::date)))
);
CREATE TABLE public.moved_2024 (
    id integer NOT NULL,
    day date,
    note text,
    archived_at timestamp with time zone,
    CONSTRAINT lakearchive_range_14e9d3eb11343b17 CHECK (((day >= '2024-01-01'::date) AND (day < '2025-01-01'::date)))
);
CREATE TABLE public.moved_2025 (
    id integer NOT NULL,
    day date,
    note text,
    archived_at timestamp with time zone,
    CONSTRAINT lakearchive_range_29789ae3cfed953a CHECK (((day >= '2025-01-01'::date) AND (day < '2026-01-01'::date)))
);
CREATE VIEW public.moved_all AS
 SELECT moved.id,
    moved.day,
    moved.note,
    moved.archived_at
   FROM public.moved
UNION ALL
 SELECT moved_2023.id,
    moved_2023.day,
    moved_2023.note,
    moved_2023.archived_at
   FROM public.moved_2023
UNION ALL
 SELECT moved_2024.id,
    moved_2024.day,
    moved_2024.note,
    moved_2024.archived_at
   FROM public.moved_2024
UNION ALL
 SELECT moved_2025.id,
    moved_2025.day,
    moved_2025.note,
    moved_2025.archived_at
   FROM public.moved_2025;
CREATE TABLE public.moved_lines (
    id integer NOT NULL,
    n integer NOT NULL,
    amount numeric(12,2),
    archived_at timestamp with time zone
);
CREATE TABLE public.moved_lines_2023 (
    id integer NOT NULL,
    n integer NOT NULL,
    amount numeric(12,2),
    archived_at timestamp with time zone
);
CREATE TABLE public.moved_lines_2024 (
    id integer NOT NULL,
    n integer NOT NULL,
    amount numeric(12,2),
    archived_at timestamp with time zone
);
CREATE TABLE public.moved_lines_2025 (
    id integer NOT NULL,
    n integer NOT NULL,
    amount numeric(12,2),
    archived_at timestamp with time zone
);
CREATE VIEW public.moved_lines_all AS
 SELECT moved_lines.id,
    moved_lines.n,
    moved_lines.amount,
    moved_lines.archived_at
   FROM public.moved_lines
UNION ALL
 SELECT moved_lines_2023.id,
    moved_lines_2023.n,
    moved_lines_2023.amount,
    moved_lines_2023.archived_at
   FROM public.moved_lines_2023
UNION ALL
 SELECT moved_lines_2024.id,
    moved_lines_2024.n,
    moved_lines_2024.amount,
    moved_lines_2024.archived_at
   FROM public.moved_lines_2024
UNION ALL
 SELECT moved_lines_2025.id,
    moved_lines_2025.n,
    moved_lines_2025.amount,
    moved_lines_2025.archived_at
   FROM public.moved_lines_2025;
CREATE TABLE public.offloaded (
    id integer NOT NULL,
    day date,
    note text,
    archived_at timestamp with time zone
);
CREATE TABLE public.offloaded_lines (
    id integer NOT NULL,
    n integer NOT NULL,
    amount numeric(12,2),
    archived_at timestamp with time zone
);
INSERT INTO lakearchive.account OVERRIDING SYSTEM VALUE VALUES
	(1, 'b8e6db06-0525-489f-abe5-c1e1b02a6fa4', 3973153016499995410, 'retired', 'period', 'public', 'moved_2023', 'public', 'moved', 'public', 'moved', 'moved', 'a903b1b3cb8d9070', 1, -2531350842059251471),
	(2, 'b8e6db06-0525-489f-abe5-c1e1b02a6fa4', 3973153016499995410, 'retired', 'period', 'public', 'moved_lines_2023', 'public', 'moved_lines', 'public', 'moved', 'moved', 'a903b1b3cb8d9070', 2, 59285448520733740),
	(3, 'b8e6db06-0525-489f-abe5-c1e1b02a6fa4', 3973153016499995410, 'retired', 'period', 'public', 'moved_2024', 'public', 'moved', 'public', 'moved', 'moved', 'a903b1b3cb8d9070', 1, 2552719207706324566),
	(4, 'b8e6db06-0525-489f-abe5-c1e1b02a6fa4', 3973153016499995410, 'retired', 'period', 'public', 'moved_lines_2024', 'public', 'moved_lines', 'public', 'moved', 'moved', 'a903b1b3cb8d9070', 2, -8610740865723970165),
	(5, 'b8e6db06-0525-489f-abe5-c1e1b02a6fa4', 3973153016499995410, 'retired', 'period', 'public', 'moved_2025', 'public', 'moved', 'public', 'moved', 'moved', 'a903b1b3cb8d9070', 1, 6978378299392221348),
	(6, 'b8e6db06-0525-489f-abe5-c1e1b02a6fa4', 3973153016499995410, 'retired', 'period', 'public', 'moved_lines_2025', 'public', 'moved_lines', 'public', 'moved', 'moved', 'a903b1b3cb8d9070', 2, 1719086973293300956),
	(7, '25323d13-c8cd-4807-8db1-3e564cb84192', 6130721614693284986, 'retired', 'copy', 'silver', 'archived_archive', 'public', 'archived', 'public', 'archived', 'archived', '9ae9e8c79f5dd6cf', 2, 21368365647073095),
	(8, '25323d13-c8cd-4807-8db1-3e564cb84192', 6130721614693284986, 'retired', 'copy', 'silver', 'archived_lines_archive', 'public', 'archived_lines', 'public', 'archived', 'archived', '9ae9e8c79f5dd6cf', 4, -8551455417203236425),
	(9, '0a7c432b-615b-40f0-becf-bbbb8bc75890', 4713001861505037171, 'retired', 'copy', 'silver', 'killed_purge_archive', 'public', 'killed_purge', 'public', 'killed_purge', 'killed_purge', '9ae9e8c79f5dd6cf', 1, -2531350842059251471),
	(10, '0a7c432b-615b-40f0-becf-bbbb8bc75890', 4713001861505037171, 'retired', 'copy', 'silver', 'killed_purge_lines_archive', 'public', 'killed_purge_lines', 'public', 'killed_purge', 'killed_purge', '9ae9e8c79f5dd6cf', 2, 59285448520733740),
	(13, '738982d1-4912-4a89-92d4-8a36ff7383e5', 4828936674562797235, 'retired', 'copy', 'silver', 'killed_restore_archive', 'public', 'killed_restore', 'public', 'killed_restore', 'killed_restore', '9ae9e8c79f5dd6cf', 3, 6999746665039294443),
	(14, '738982d1-4912-4a89-92d4-8a36ff7383e5', 4828936674562797235, 'retired', 'copy', 'silver', 'killed_restore_lines_archive', 'public', 'killed_restore_lines', 'public', 'killed_restore', 'killed_restore', '9ae9e8c79f5dd6cf', 6, -6832368443909935469),
	(17, '86ac7e20-17ad-466d-b154-0cd36bfbb9a5', 4013135938150774463, 'retired', 'lake', 'public', 'offloaded', 'public', 'offloaded', 'public', 'offloaded', 'offloaded', 'a1a21193d83b0fda', 3, 4013135938150774463),
	(18, '86ac7e20-17ad-466d-b154-0cd36bfbb9a5', 4013135938150774463, 'retired', 'lake', 'public', 'offloaded_lines', 'public', 'offloaded_lines', 'public', 'offloaded', 'offloaded', 'a1a21193d83b0fda', 6, 4013135938150774463),
	(19, '90751907-fd84-40e1-9a6b-dad84b84eee1', 7061602281681415555, 'restored', 'lake', 'public', 'offloaded', 'public', 'offloaded', 'public', 'offloaded', 'offloaded', 'a1a21193d83b0fda', -1, -7061602281681415555),
	(20, '90751907-fd84-40e1-9a6b-dad84b84eee1', 7061602281681415555, 'restored', 'lake', 'public', 'offloaded_lines', 'public', 'offloaded_lines', 'public', 'offloaded', 'offloaded', 'a1a21193d83b0fda', -2, -7061602281681415555),
	(21, 'aabe0174-6d9e-4bf7-98d5-0a5a5284736e', 3508502196739975666, 'retired', 'lake', 'public', 'killed_offload', 'public', 'killed_offload', 'public', 'killed_offload', 'killed_offload', 'a1a21193d83b0fda', 1, 3508502196739975666),
	(22, 'aabe0174-6d9e-4bf7-98d5-0a5a5284736e', 3508502196739975666, 'retired', 'lake', 'public', 'killed_offload_lines', 'public', 'killed_offload_lines', 'public', 'killed_offload', 'killed_offload', 'a1a21193d83b0fda', 2, 3508502196739975666);
INSERT INTO lakearchive.format VALUES
	(2);
INSERT INTO lakearchive.history OVERRIDING SYSTEM VALUE VALUES
	(1, 'b8e6db06-0525-489f-abe5-c1e1b02a6fa4', 'moved', 'run', 'move', 'public.moved', '2026-01-01', false, 'succeeded', '2027-01-02 12:39:04+00', '2027-01-02 12:39:04+00', 1, 9, 0, 0, 0, NULL),
	(2, '25323d13-c8cd-4807-8db1-3e564cb84192', 'archived', 'run', 'archive', 'public.archived', '2025-01-01', false, 'succeeded', '2027-01-02 12:39:04+00', '2027-01-02 12:39:04+00', 1, 6, 6, 0, 0, NULL),
	(3, 'cbb14a74-184e-4c2c-8ff6-ccc7695fc928', 'archived', 'run', 'archive', 'public.archived', '2026-01-01', false, 'succeeded', '2027-01-02 12:39:04+00', '2027-01-02 12:39:05+00', 1, 3, 0, 0, 0, NULL),
	(4, '9c242719-f307-4d3f-9fd7-56fef4f8b3d2', 'killed_mark', 'run', 'archive', 'public.killed_mark', NULL, false, 'failed', '2027-01-02 12:39:05+00', NULL, 0, 0, 0, 0, 0, 'the run ended without reporting back; its finished batches stand'),
	(5, '0a7c432b-615b-40f0-becf-bbbb8bc75890', 'killed_purge', 'run', 'archive', 'public.killed_purge', '2024-01-01', false, 'succeeded', '2027-01-02 12:39:05+00', '2027-01-02 12:39:05+00', 1, 3, 3, 0, 0, NULL),
	(6, 'd59fd01b-1f49-43bb-a175-baa1a272c2cc', 'killed_purge', 'run', 'archive', 'public.killed_purge', '2026-01-01', false, 'succeeded', '2027-01-02 12:39:05+00', '2027-01-02 12:39:05+00', 1, 6, 0, 0, 0, NULL),
	(7, '396fc0c5-3626-42ce-8d66-b29ae7347c79', 'killed_purge', 'run', 'archive', 'public.killed_purge', NULL, false, 'failed', '2027-01-02 12:39:05+00', NULL, 0, 0, 0, 0, 0, 'the run ended without reporting back; its finished batches stand'),
	(8, '738982d1-4912-4a89-92d4-8a36ff7383e5', 'killed_restore', 'run', 'archive', 'public.killed_restore', '2026-01-01', false, 'succeeded', '2027-01-02 12:39:05+00', '2027-01-02 12:39:06+00', 1, 9, 9, 0, 0, NULL),
	(9, '45d13e08-6902-4ee2-bd33-354737fa8145', 'killed_restore', 'restore', 'archive', 'public.killed_restore', NULL, false, 'failed', '2027-01-02 12:39:06+00', NULL, 0, 0, 0, 0, 0, 'the run ended without reporting back; its finished batches stand'),
	(10, '86ac7e20-17ad-466d-b154-0cd36bfbb9a5', 'offloaded', 'run', 'offload', 'public.offloaded', '2026-01-01', false, 'succeeded', '2027-01-02 12:39:06+00', '2027-01-02 12:39:06+00', 1, 9, 0, 0, 0, NULL),
	(11, '90751907-fd84-40e1-9a6b-dad84b84eee1', 'offloaded', 'restore', 'offload', 'public.offloaded', '2026-01-01', false, 'succeeded', '2027-01-02 12:39:06+00', '2027-01-02 12:39:06+00', 1, 0, 0, 3, 0, NULL),
	(12, 'aabe0174-6d9e-4bf7-98d5-0a5a5284736e', 'killed_offload', 'run', 'offload', 'public.killed_offload', '2024-01-01', false, 'succeeded', '2027-01-02 12:39:06+00', '2027-01-02 12:39:06+00', 1, 3, 0, 0, 0, NULL),
	(13, '2c4a4f16-10b9-49ce-8ff5-f7149d06fd34', 'killed_offload', 'run', 'offload', 'public.killed_offload', NULL, false, 'running', '2027-01-02 12:39:06+00', NULL, 0, 0, 0, 0, 0, NULL);
INSERT INTO lakearchive.layouts VALUES
	('lakearchive_object_c98caad0029a3322', '{"table_id":"16386.726","columns":{"archived_at":"4","day":"2","id":"1","note":"3"}}'),
	('lakearchive_object_b3a29910f6eebf4f', '{"table_id":"16386.726","columns":{"archived_at":"4","day":"2","id":"1","note":"3"}}'),
	('lakearchive_object_53ac03260da0c032', '{"table_id":"16386.726","columns":{"archived_at":"4","day":"2","id":"1","note":"3"}}'),
	('lakearchive_object_33ff8e280ee1e742', '{"table_id":"16393.726","columns":{"amount":"3","archived_at":"4","id":"1","n":"2"}}'),
	('lakearchive_object_41e767fd03ec7d53', '{"table_id":"16393.726","columns":{"amount":"3","archived_at":"4","id":"1","n":"2"}}'),
	('lakearchive_object_91604308c2068342', '{"table_id":"16393.726","columns":{"amount":"3","archived_at":"4","id":"1","n":"2"}}');
INSERT INTO lakearchive.marks OVERRIDING SYSTEM VALUE VALUES
	(1, 'public.archived', 'archived', '12c51c39ff58bb91', '2027-01-02 12:39:04+00'),
	(2, 'public.archived_lines', 'archived', '12c51c39ff58bb91', '2027-01-02 12:39:04+00'),
	(3, 'public.killed_mark', 'killed_mark', 'b183259b7dfee34a', '2027-01-02 12:39:05+00'),
	(4, 'public.killed_mark_lines', 'killed_mark', 'b183259b7dfee34a', '2027-01-02 12:39:05+00'),
	(5, 'public.killed_purge', 'killed_purge', '6a9602872676f887', '2027-01-02 12:39:05+00'),
	(6, 'public.killed_purge_lines', 'killed_purge', '6a9602872676f887', '2027-01-02 12:39:05+00');
INSERT INTO lakearchive.objects VALUES
	('lakearchive_object_c98caad0029a3322', 'period', 'public', 'moved_2023', '', 'public', 'moved', '2023'),
	('lakearchive_object_b3a29910f6eebf4f', 'period', 'public', 'moved_2024', '', 'public', 'moved', '2024'),
	('lakearchive_object_53ac03260da0c032', 'period', 'public', 'moved_2025', '', 'public', 'moved', '2025'),
	('lakearchive_object_ab13511cf86285d5', 'view', 'public', 'moved_all', '', 'public', 'moved', 'lakearchive_view_b31e6521535a1c4d'),
	('lakearchive_object_33ff8e280ee1e742', 'period', 'public', 'moved_lines_2023', '', 'public', 'moved_lines', '2023'),
	('lakearchive_object_41e767fd03ec7d53', 'period', 'public', 'moved_lines_2024', '', 'public', 'moved_lines', '2024'),
	('lakearchive_object_91604308c2068342', 'period', 'public', 'moved_lines_2025', '', 'public', 'moved_lines', '2025'),
	('lakearchive_object_415a8dad49dc0187', 'view', 'public', 'moved_lines_all', '', 'public', 'moved_lines', 'lakearchive_view_5051a9aade6098d6'),
	('lakearchive_object_4cb054807c4cda78', 'source', 'lakearchive', 'objects', '', '', '', '25323d13-c8cd-4807-8db1-3e564cb84192');
INSERT INTO lakearchive.transfers VALUES
	(5926188503486201697, 4013135938150774463, '0+3'),
	(356414064249040401, 4013135938150774463, '0+6'),
	(5926188503486201697, 0, 'closed'),
	(356414064249040401, 0, 'closed'),
	(8853123325181173987, 7061602281681415555, '0+1'),
	(8406559607696994143, 7061602281681415555, '0+2'),
	(8853123325181173987, 0, 'closed'),
	(8406559607696994143, 0, 'closed'),
	(7489476942204419598, 3508502196739975666, '0+1'),
	(8987023722729995728, 3508502196739975666, '0+2'),
	(7489476942204419598, 0, 'closed'),
	(8987023722729995728, 0, 'closed'),
	(7946041751357914676, 0, 'open'),
	(2664991768571214432, 0, 'open');
INSERT INTO public.archived VALUES
	(4, '2026-03-01', 'note 4', NULL),
	(3, '2025-03-01', 'note 3', '2027-01-02 12:39:04+00');
INSERT INTO public.archived_lines VALUES
	(4, 1, 41.25, NULL),
	(4, 2, 42.25, NULL),
	(3, 1, 31.25, '2027-01-02 12:39:04+00'),
	(3, 2, 32.25, '2027-01-02 12:39:04+00');
INSERT INTO public.killed_mark VALUES
	(1, '2023-03-01', 'note 1', NULL),
	(2, '2024-03-01', 'note 2', NULL),
	(3, '2025-03-01', 'note 3', NULL),
	(4, '2026-03-01', 'note 4', NULL);
INSERT INTO public.killed_mark_lines VALUES
	(1, 1, 11.25, NULL),
	(2, 1, 21.25, NULL),
	(3, 1, 31.25, NULL),
	(4, 1, 41.25, NULL),
	(1, 2, 12.25, NULL),
	(2, 2, 22.25, NULL),
	(3, 2, 32.25, NULL),
	(4, 2, 42.25, NULL);
INSERT INTO public.killed_offload VALUES
	(2, '2024-03-01', 'note 2', NULL),
	(3, '2025-03-01', 'note 3', NULL),
	(4, '2026-03-01', 'note 4', NULL);
INSERT INTO public.killed_offload_lines VALUES
	(2, 1, 21.25, NULL),
	(3, 1, 31.25, NULL),
	(4, 1, 41.25, NULL),
	(2, 2, 22.25, NULL),
	(3, 2, 32.25, NULL),
	(4, 2, 42.25, NULL);
INSERT INTO public.killed_purge VALUES
	(4, '2026-03-01', 'note 4', NULL),
	(2, '2024-03-01', 'note 2', '2027-01-02 12:39:05+00'),
	(3, '2025-03-01', 'note 3', '2027-01-02 12:39:05+00');
INSERT INTO public.killed_purge_lines VALUES
	(4, 1, 41.25, NULL),
	(4, 2, 42.25, NULL),
	(2, 1, 21.25, '2027-01-02 12:39:05+00'),
	(3, 1, 31.25, '2027-01-02 12:39:05+00'),
	(2, 2, 22.25, '2027-01-02 12:39:05+00'),
	(3, 2, 32.25, '2027-01-02 12:39:05+00');
INSERT INTO public.killed_restore VALUES
	(4, '2026-03-01', 'note 4', NULL);
INSERT INTO public.killed_restore_lines VALUES
	(4, 1, 41.25, NULL),
	(4, 2, 42.25, NULL);
INSERT INTO public.moved VALUES
	(4, '2026-03-01', 'note 4', NULL);
INSERT INTO public.moved_2023 VALUES
	(1, '2023-03-01', 'note 1', NULL);
INSERT INTO public.moved_2024 VALUES
	(2, '2024-03-01', 'note 2', NULL);
INSERT INTO public.moved_2025 VALUES
	(3, '2025-03-01', 'note 3', NULL);
INSERT INTO public.moved_lines VALUES
	(4, 1, 41.25, NULL),
	(4, 2, 42.25, NULL);
INSERT INTO public.moved_lines_2023 VALUES
	(1, 1, 11.25, NULL),
	(1, 2, 12.25, NULL);
INSERT INTO public.moved_lines_2024 VALUES
	(2, 1, 21.25, NULL),
	(2, 2, 22.25, NULL);
INSERT INTO public.moved_lines_2025 VALUES
	(3, 1, 31.25, NULL),
	(3, 2, 32.25, NULL);
INSERT INTO public.offloaded VALUES
	(4, '2026-03-01', 'note 4', NULL),
	(2, '2024-03-01', 'note 2', NULL);
INSERT INTO public.offloaded_lines VALUES
	(4, 1, 41.25, NULL),
	(4, 2, 42.25, NULL),
	(2, 1, 21.25, NULL),
	(2, 2, 22.25, NULL);
SELECT pg_catalog.setval('lakearchive.account_id_seq', 24, true);
SELECT pg_catalog.setval('lakearchive.history_id_seq', 13, true);
SELECT pg_catalog.setval('lakearchive.marks_id_seq', 6, true);
SELECT pg_catalog.setval('lakearchive.pending_id_seq', 1, false);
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
ALTER TABLE ONLY public.archived_lines
    ADD CONSTRAINT archived_lines_pkey PRIMARY KEY (id, n);
ALTER TABLE ONLY public.archived
    ADD CONSTRAINT archived_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.killed_mark_lines
    ADD CONSTRAINT killed_mark_lines_pkey PRIMARY KEY (id, n);
ALTER TABLE ONLY public.killed_mark
    ADD CONSTRAINT killed_mark_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.killed_offload_lines
    ADD CONSTRAINT killed_offload_lines_pkey PRIMARY KEY (id, n);
ALTER TABLE ONLY public.killed_offload
    ADD CONSTRAINT killed_offload_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.killed_purge_lines
    ADD CONSTRAINT killed_purge_lines_pkey PRIMARY KEY (id, n);
ALTER TABLE ONLY public.killed_purge
    ADD CONSTRAINT killed_purge_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.killed_restore_lines
    ADD CONSTRAINT killed_restore_lines_pkey PRIMARY KEY (id, n);
ALTER TABLE ONLY public.killed_restore
    ADD CONSTRAINT killed_restore_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.moved_lines_2023
    ADD CONSTRAINT lakearchive_key_33ff8e280ee1e742 PRIMARY KEY (id, n);
ALTER TABLE ONLY public.moved_lines_2024
    ADD CONSTRAINT lakearchive_key_41e767fd03ec7d53 PRIMARY KEY (id, n);
ALTER TABLE ONLY public.moved_2025
    ADD CONSTRAINT lakearchive_key_53ac03260da0c032 PRIMARY KEY (id);
ALTER TABLE ONLY public.moved_lines_2025
    ADD CONSTRAINT lakearchive_key_91604308c2068342 PRIMARY KEY (id, n);
ALTER TABLE ONLY public.moved_2024
    ADD CONSTRAINT lakearchive_key_b3a29910f6eebf4f PRIMARY KEY (id);
ALTER TABLE ONLY public.moved_2023
    ADD CONSTRAINT lakearchive_key_c98caad0029a3322 PRIMARY KEY (id);
ALTER TABLE ONLY public.moved_lines
    ADD CONSTRAINT moved_lines_pkey PRIMARY KEY (id, n);
ALTER TABLE ONLY public.moved
    ADD CONSTRAINT moved_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.offloaded_lines
    ADD CONSTRAINT offloaded_lines_pkey PRIMARY KEY (id, n);
ALTER TABLE ONLY public.offloaded
    ADD CONSTRAINT offloaded_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.archived_lines
    ADD CONSTRAINT archived_lines_id_fkey FOREIGN KEY (id) REFERENCES public.archived(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.killed_mark_lines
    ADD CONSTRAINT killed_mark_lines_id_fkey FOREIGN KEY (id) REFERENCES public.killed_mark(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.killed_offload_lines
    ADD CONSTRAINT killed_offload_lines_id_fkey FOREIGN KEY (id) REFERENCES public.killed_offload(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.killed_purge_lines
    ADD CONSTRAINT killed_purge_lines_id_fkey FOREIGN KEY (id) REFERENCES public.killed_purge(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.killed_restore_lines
    ADD CONSTRAINT killed_restore_lines_id_fkey FOREIGN KEY (id) REFERENCES public.killed_restore(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.moved_lines
    ADD CONSTRAINT moved_lines_id_fkey FOREIGN KEY (id) REFERENCES public.moved(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.offloaded_lines
    ADD CONSTRAINT offloaded_lines_id_fkey FOREIGN KEY (id) REFERENCES public.offloaded(id) ON DELETE CASCADE;
