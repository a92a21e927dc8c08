-- Format 1 on PostgreSQL: pg_dump, without its comments and settings, of a source that the first release (ea8aea4) wrote.
-- It must never change. The source was erp_format1 at 127.0.0.1:44647.
CREATE SCHEMA lakearchive;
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
INSERT INTO lakearchive.format VALUES
	(1);
INSERT INTO lakearchive.history OVERRIDING SYSTEM VALUE VALUES
	(1, 'f45a80c1-ffd1-4f39-aee2-b82c566b2ac5', 'moved', 'run', 'move', 'public.moved', '2026-01-01', false, 'succeeded', '2027-01-02 12:39:01+00', '2027-01-02 12:39:01+00', 1, 9, 0, 0, 0, NULL),
	(2, '6e9e5af2-40ee-4016-b2c1-9aef86faa177', 'archived', 'run', 'archive', 'public.archived', '2025-01-01', false, 'succeeded', '2027-01-02 12:39:01+00', '2027-01-02 12:39:01+00', 2, 6, 6, 0, 0, NULL),
	(3, '8d25af8d-1f96-49d3-a63d-5964f23838a7', 'archived', 'run', 'archive', 'public.archived', '2026-01-01', false, 'succeeded', '2027-01-02 12:39:01+00', '2027-01-02 12:39:01+00', 1, 3, 0, 0, 0, NULL),
	(4, '01c66188-e4e2-43de-9707-d3cdea878c02', 'killed_mark', 'run', 'archive', 'public.killed_mark', NULL, false, 'failed', '2027-01-02 12:39:01+00', NULL, 0, 0, 0, 0, 0, 'the run ended without reporting back; its finished batches stand'),
	(5, '3808184b-062c-4948-9b78-e68ad0d233f8', 'killed_purge', 'run', 'archive', 'public.killed_purge', '2024-01-01', false, 'succeeded', '2027-01-02 12:39:02+00', '2027-01-02 12:39:02+00', 2, 3, 3, 0, 0, NULL),
	(6, '2ac37488-f932-459d-9dc5-d2e212b1992d', 'killed_purge', 'run', 'archive', 'public.killed_purge', '2026-01-01', false, 'succeeded', '2027-01-02 12:39:02+00', '2027-01-02 12:39:02+00', 1, 6, 0, 0, 0, NULL),
	(7, '5b43d180-09e6-40e9-9e91-c08ccca26558', 'killed_purge', 'run', 'archive', 'public.killed_purge', NULL, false, 'failed', '2027-01-02 12:39:02+00', NULL, 0, 0, 0, 0, 0, 'the run ended without reporting back; its finished batches stand'),
	(8, '56e83c75-69b6-43fc-92e1-4766adf04f84', 'killed_restore', 'run', 'archive', 'public.killed_restore', '2026-01-01', false, 'succeeded', '2027-01-02 12:39:02+00', '2027-01-02 12:39:02+00', 2, 9, 9, 0, 0, NULL),
	(9, '2b6279fe-efdf-46a2-8af7-a778f966d03d', 'killed_restore', 'restore', 'archive', 'public.killed_restore', '2026-01-01', false, 'running', '2027-01-02 12:39:02+00', NULL, 1, 0, 0, 3, 0, NULL);
INSERT INTO lakearchive.objects VALUES
	('lakearchive_object_c98caad0029a3322', 'period', 'public', 'moved_2023', '', 'public', 'moved', '2023'),
	('lakearchive_object_b3a29910f6eebf4f', 'period', 'public', 'moved_2024', '', 'public', 'moved', '2024'),
	('lakearchive_object_53ac03260da0c032', 'period', 'public', 'moved_2025', '', 'public', 'moved', '2025'),
	('lakearchive_object_ab13511cf86285d5', 'view', 'public', 'moved_all', '', 'public', 'moved', 'lakearchive_periods_b31e6521535a1c4d'),
	('lakearchive_object_33ff8e280ee1e742', 'period', 'public', 'moved_lines_2023', '', 'public', 'moved_lines', '2023'),
	('lakearchive_object_41e767fd03ec7d53', 'period', 'public', 'moved_lines_2024', '', 'public', 'moved_lines', '2024'),
	('lakearchive_object_91604308c2068342', 'period', 'public', 'moved_lines_2025', '', 'public', 'moved_lines', '2025'),
	('lakearchive_object_415a8dad49dc0187', 'view', 'public', 'moved_lines_all', '', 'public', 'moved_lines', 'lakearchive_periods_5051a9aade6098d6'),
	('lakearchive_child_7ce88a7e8af8a2fb', 'child', 'public', 'moved_lines', '', 'public', 'moved', 'lakearchive_child_ec077354b4a04736'),
	('lakearchive_object_4cb054807c4cda78', 'source', 'lakearchive', 'objects', '', '', '', '6e9e5af2-40ee-4016-b2c1-9aef86faa177');
INSERT INTO public.archived VALUES
	(4, '2026-03-01', 'note 4', NULL),
	(3, '2025-03-01', 'note 3', '2027-01-02 12:39:01+00');
INSERT INTO public.archived_lines VALUES
	(4, 1, 41.25, NULL),
	(4, 2, 42.25, NULL),
	(3, 1, 31.25, '2027-01-02 12:39:01+00'),
	(3, 2, 32.25, '2027-01-02 12:39:01+00');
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
INSERT INTO public.killed_purge VALUES
	(4, '2026-03-01', 'note 4', NULL),
	(2, '2024-03-01', 'note 2', '2027-01-02 12:39:02+00'),
	(3, '2025-03-01', 'note 3', '2027-01-02 12:39:02+00');
INSERT INTO public.killed_purge_lines VALUES
	(4, 1, 41.25, NULL),
	(4, 2, 42.25, NULL),
	(2, 1, 21.25, '2027-01-02 12:39:02+00'),
	(3, 1, 31.25, '2027-01-02 12:39:02+00'),
	(2, 2, 22.25, '2027-01-02 12:39:02+00'),
	(3, 2, 32.25, '2027-01-02 12:39:02+00');
INSERT INTO public.killed_restore VALUES
	(4, '2026-03-01', 'note 4', NULL),
	(1, '2023-03-01', 'note 1', NULL);
INSERT INTO public.killed_restore_lines VALUES
	(4, 1, 41.25, NULL),
	(4, 2, 42.25, NULL),
	(1, 1, 11.25, NULL),
	(1, 2, 12.25, NULL);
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
SELECT pg_catalog.setval('lakearchive.history_id_seq', 9, true);
ALTER TABLE ONLY lakearchive.format
    ADD CONSTRAINT format_pkey PRIMARY KEY (version);
ALTER TABLE ONLY lakearchive.history
    ADD CONSTRAINT history_pkey PRIMARY KEY (id);
ALTER TABLE ONLY lakearchive.history
    ADD CONSTRAINT history_token_key UNIQUE (token);
ALTER TABLE ONLY lakearchive.objects
    ADD CONSTRAINT objects_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.archived_lines
    ADD CONSTRAINT archived_lines_pkey PRIMARY KEY (id, n);
ALTER TABLE ONLY public.archived
    ADD CONSTRAINT archived_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.killed_mark_lines
    ADD CONSTRAINT killed_mark_lines_pkey PRIMARY KEY (id, n);
ALTER TABLE ONLY public.killed_mark
    ADD CONSTRAINT killed_mark_pkey PRIMARY KEY (id);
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
ALTER TABLE ONLY public.archived_lines
    ADD CONSTRAINT archived_lines_id_fkey FOREIGN KEY (id) REFERENCES public.archived(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.killed_mark_lines
    ADD CONSTRAINT killed_mark_lines_id_fkey FOREIGN KEY (id) REFERENCES public.killed_mark(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.killed_purge_lines
    ADD CONSTRAINT killed_purge_lines_id_fkey FOREIGN KEY (id) REFERENCES public.killed_purge(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.killed_restore_lines
    ADD CONSTRAINT killed_restore_lines_id_fkey FOREIGN KEY (id) REFERENCES public.killed_restore(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.moved_lines
    ADD CONSTRAINT moved_lines_id_fkey FOREIGN KEY (id) REFERENCES public.moved(id) ON DELETE CASCADE;
