SELECT pg_catalog.set_config('search_path', '', false);
CREATE TABLE public.comments (
    id bigint NOT NULL,
    queue_id bigint NOT NULL,
    item_id bigint NOT NULL,
    author text NOT NULL,
    created_at bigint NOT NULL,
    edited_at bigint,
    text text NOT NULL
);
CREATE SEQUENCE public.comments_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.comments_id_seq OWNED BY public.comments.id;
CREATE TABLE public.deployments (
    id bigint NOT NULL,
    role text NOT NULL,
    name text NOT NULL,
    digest text NOT NULL,
    created_at bigint NOT NULL
);
CREATE SEQUENCE public.deployments_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.deployments_id_seq OWNED BY public.deployments.id;
CREATE TABLE public.diagrams (
    digest text NOT NULL,
    name text NOT NULL,
    source bytea NOT NULL,
    created_at bigint NOT NULL
);
CREATE TABLE public.dispatch_rows (
    id bigint NOT NULL,
    dispatch_id bigint NOT NULL,
    file text,
    first_row bigint NOT NULL,
    last_row bigint,
    reason text NOT NULL
);
CREATE SEQUENCE public.dispatch_rows_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.dispatch_rows_id_seq OWNED BY public.dispatch_rows.id;
CREATE TABLE public.dispatches (
    id bigint NOT NULL,
    dispatcher text,
    queue_id bigint,
    source text,
    trigger text NOT NULL,
    instance_id text,
    cursor_id bigint,
    agent text NOT NULL,
    machine text NOT NULL,
    read bigint NOT NULL,
    added bigint NOT NULL,
    duplicates bigint NOT NULL,
    rejected bigint NOT NULL,
    warnings text NOT NULL,
    error text,
    started_at bigint NOT NULL,
    ended_at bigint
);
CREATE SEQUENCE public.dispatches_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.dispatches_id_seq OWNED BY public.dispatches.id;
CREATE TABLE public.events (
    id bigint NOT NULL,
    at bigint NOT NULL,
    queue_id bigint,
    item_id bigint,
    instance_id text,
    kind text NOT NULL,
    level text NOT NULL,
    status text,
    agent text NOT NULL,
    machine text NOT NULL,
    element text,
    message text NOT NULL,
    data text
);
CREATE SEQUENCE public.events_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.events_id_seq OWNED BY public.events.id;
CREATE TABLE public.held_references (
    queue_id bigint NOT NULL,
    reference text NOT NULL,
    key text NOT NULL
);
CREATE TABLE public.import_cursors (
    id bigint NOT NULL,
    fingerprint text,
    last_row bigint NOT NULL
);
CREATE SEQUENCE public.import_cursors_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.import_cursors_id_seq OWNED BY public.import_cursors.id;
CREATE TABLE public.instances (
    id text NOT NULL,
    deployment_id bigint NOT NULL,
    queue_id bigint,
    item_id bigint,
    claim text,
    dispatch_id bigint,
    status text NOT NULL,
    worker_id text,
    epoch integer NOT NULL,
    recoveries integer NOT NULL,
    mark text,
    started_at bigint NOT NULL,
    ended_at bigint,
    fault text,
    steps text,
    trail text,
    variables text,
    state text,
    CONSTRAINT instances_known_status CHECK ((status = ANY (ARRAY['ready'::text, 'running'::text, 'waiting'::text, 'completed'::text, 'faulted'::text, 'cancelled'::text]))),
    CONSTRAINT instances_running_has_worker CHECK (((status = 'running'::text) = (worker_id IS NOT NULL)))
);
CREATE TABLE public.items (
    id bigint NOT NULL,
    key text NOT NULL,
    queue_id bigint NOT NULL,
    reference text,
    status text NOT NULL,
    line text,
    turn bigint NOT NULL,
    priority text NOT NULL,
    deadline bigint,
    postpone_until bigint,
    attempt integer NOT NULL,
    retry_of bigint,
    first_attempt bigint,
    retries_used integer NOT NULL,
    postponements integer NOT NULL,
    claim text,
    abandon_at bigint,
    waiting_for text,
    progress text,
    review text,
    agent text,
    machine text,
    created_at bigint NOT NULL,
    started_at bigint,
    ended_at bigint,
    failure_type text,
    failure_reason text,
    failure_detail text,
    output text,
    analytics text,
    specific_data text NOT NULL,
    CONSTRAINT items_in_progress_is_claimed CHECK (((status = 'in_progress'::text) = (claim IS NOT NULL))),
    CONSTRAINT items_known_status CHECK ((status = ANY (ARRAY['new'::text, 'in_progress'::text, 'successful'::text, 'failed'::text, 'abandoned'::text, 'retried'::text, 'deleted'::text]))),
    CONSTRAINT items_new_stands_in_line CHECK (((status = 'new'::text) = (line IS NOT NULL)))
);
CREATE SEQUENCE public.items_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.items_id_seq OWNED BY public.items.id;
CREATE TABLE public.maestro_format (
    version_num character varying(32) NOT NULL
);
CREATE TABLE public.messages (
    id bigint NOT NULL,
    name text NOT NULL,
    correlation text,
    expires_at bigint NOT NULL,
    payload text
);
CREATE SEQUENCE public.messages_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.messages_id_seq OWNED BY public.messages.id;
CREATE TABLE public.queues (
    id bigint NOT NULL,
    key text NOT NULL,
    name text NOT NULL,
    folded_name text NOT NULL,
    origin text NOT NULL,
    policy text NOT NULL,
    schemas text NOT NULL,
    has_performer boolean NOT NULL,
    failure_streak integer NOT NULL,
    paused_at bigint,
    paused_by text,
    paused_reason text,
    created_at bigint NOT NULL
);
CREATE SEQUENCE public.queues_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.queues_id_seq OWNED BY public.queues.id;
CREATE TABLE public.receipts (
    token_id bigint NOT NULL,
    key text NOT NULL,
    fingerprint text NOT NULL,
    expires_at bigint NOT NULL,
    reply text
);
CREATE TABLE public.sample_retries (
    id bigint NOT NULL,
    queue_id bigint NOT NULL,
    status text NOT NULL,
    sample integer NOT NULL,
    batch integer NOT NULL,
    tolerate integer NOT NULL,
    total bigint NOT NULL,
    released bigint NOT NULL,
    succeeded bigint NOT NULL,
    failed bigint NOT NULL,
    skipped bigint NOT NULL,
    owed integer NOT NULL,
    note text,
    agent text NOT NULL,
    machine text NOT NULL,
    started_at bigint NOT NULL,
    ended_at bigint
);
CREATE SEQUENCE public.sample_retries_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.sample_retries_id_seq OWNED BY public.sample_retries.id;
CREATE TABLE public.sample_retry_items (
    sample_retry_id bigint NOT NULL,
    "position" bigint NOT NULL,
    item_id bigint NOT NULL,
    first_attempt bigint NOT NULL,
    state text NOT NULL,
    retry_id bigint,
    note text
);
CREATE TABLE public.schedules (
    dispatcher text NOT NULL,
    rule text NOT NULL,
    due_at bigint,
    created_at bigint NOT NULL
);
CREATE TABLE public.sign_ins (
    digest text NOT NULL,
    kind text NOT NULL,
    token_id bigint NOT NULL,
    expires_at bigint NOT NULL
);
CREATE TABLE public.tokens (
    id bigint NOT NULL,
    name text NOT NULL,
    folded_name text NOT NULL,
    digest text NOT NULL,
    role text NOT NULL,
    queue_ids text,
    created_by text NOT NULL,
    created_at bigint NOT NULL,
    expires_at bigint,
    revoked_at bigint
);
CREATE SEQUENCE public.tokens_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.tokens_id_seq OWNED BY public.tokens.id;
CREATE TABLE public.waits (
    id bigint NOT NULL,
    instance_id text NOT NULL,
    request_id text NOT NULL,
    deployment_id bigint NOT NULL,
    queue_id bigint,
    item_id bigint,
    kind text NOT NULL,
    element text NOT NULL,
    description text NOT NULL,
    due_at bigint,
    message_name text,
    correlation text,
    awaited_item bigint,
    created_at bigint NOT NULL,
    details text,
    answer text
);
CREATE SEQUENCE public.waits_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.waits_id_seq OWNED BY public.waits.id;
CREATE TABLE public.workers (
    id text NOT NULL,
    agent text NOT NULL,
    machine text NOT NULL,
    started_at bigint NOT NULL,
    seen_at bigint NOT NULL,
    expires_at bigint NOT NULL,
    stopping boolean NOT NULL,
    report text NOT NULL
);
ALTER TABLE ONLY public.comments ALTER COLUMN id SET DEFAULT nextval('public.comments_id_seq'::regclass);
ALTER TABLE ONLY public.deployments ALTER COLUMN id SET DEFAULT nextval('public.deployments_id_seq'::regclass);
ALTER TABLE ONLY public.dispatch_rows ALTER COLUMN id SET DEFAULT nextval('public.dispatch_rows_id_seq'::regclass);
ALTER TABLE ONLY public.dispatches ALTER COLUMN id SET DEFAULT nextval('public.dispatches_id_seq'::regclass);
ALTER TABLE ONLY public.events ALTER COLUMN id SET DEFAULT nextval('public.events_id_seq'::regclass);
ALTER TABLE ONLY public.import_cursors ALTER COLUMN id SET DEFAULT nextval('public.import_cursors_id_seq'::regclass);
ALTER TABLE ONLY public.items ALTER COLUMN id SET DEFAULT nextval('public.items_id_seq'::regclass);
ALTER TABLE ONLY public.messages ALTER COLUMN id SET DEFAULT nextval('public.messages_id_seq'::regclass);
ALTER TABLE ONLY public.queues ALTER COLUMN id SET DEFAULT nextval('public.queues_id_seq'::regclass);
ALTER TABLE ONLY public.sample_retries ALTER COLUMN id SET DEFAULT nextval('public.sample_retries_id_seq'::regclass);
ALTER TABLE ONLY public.tokens ALTER COLUMN id SET DEFAULT nextval('public.tokens_id_seq'::regclass);
ALTER TABLE ONLY public.waits ALTER COLUMN id SET DEFAULT nextval('public.waits_id_seq'::regclass);
INSERT INTO public.comments (id, queue_id, item_id, author, created_at, edited_at, text) VALUES (1, 1, 14, 'ana', 1798693229173359, NULL, 'Paid by hand');
INSERT INTO public.deployments (id, role, name, digest, created_at) VALUES (1, 'dispatcher', 'load', 'db57a9ee41754a1c64805927be8ca2168e4f204fa62568d00198de22754732c0', 1798693228152721);
INSERT INTO public.deployments (id, role, name, digest, created_at) VALUES (2, 'performer', 'work', 'eff21593a9741e0cc5042a6072c0ce88e56998676b11923c8f85b73fc32b267d', 1798693228152721);
INSERT INTO public.diagrams (digest, name, source, created_at) VALUES ('db57a9ee41754a1c64805927be8ca2168e4f204fa62568d00198de22754732c0', 'dispatcher.bpmn', '\x3c646566696e6974696f6e732069643d22446566696e6974696f6e732220786d6c6e733d22687474703a2f2f7777772e6f6d672e6f72672f737065632f42504d4e2f32303130303532342f4d4f44454c2220786d6c6e733a753d22687474703a2f2f7569706174682e6f72672f736368656d612f62706d6e223e0a3c70726f636573732069643d2250726f63657373223e0a3c73657175656e6365466c6f772069643d2273746172742d66657463685f736f757263652220736f757263655265663d22737461727422207461726765745265663d2266657463685f736f75726365223e3c2f73657175656e6365466c6f773e0a3c73657175656e6365466c6f772069643d2266657463685f736f757263652d62756c6b5f6164642220736f757263655265663d2266657463685f736f7572636522207461726765745265663d2262756c6b5f616464223e3c2f73657175656e6365466c6f773e0a3c73657175656e6365466c6f772069643d2262756c6b5f6164642d656e645f7175657565642220736f757263655265663d2262756c6b5f61646422207461726765745265663d22656e645f717565756564223e3c2f73657175656e6365466c6f773e0a3c73746172744576656e742069643d227374617274223e3c2f73746172744576656e743e0a3c736572766963655461736b2069643d2266657463685f736f75726365223e3c2f736572766963655461736b3e0a3c736572766963655461736b2069643d2262756c6b5f616464223e3c2f736572766963655461736b3e0a3c656e644576656e742069643d22656e645f717565756564223e3c2f656e644576656e743e3c2f70726f636573733e3c2f646566696e6974696f6e733e', 1798693228152721);
INSERT INTO public.diagrams (digest, name, source, created_at) VALUES ('eff21593a9741e0cc5042a6072c0ce88e56998676b11923c8f85b73fc32b267d', 'performer.bpmn', '\x3c646566696e6974696f6e732069643d22446566696e6974696f6e732220786d6c6e733d22687474703a2f2f7777772e6f6d672e6f72672f737065632f42504d4e2f32303130303532342f4d4f44454c2220786d6c6e733a753d22687474703a2f2f7569706174682e6f72672f736368656d612f62706d6e223e3c6d6573736167652069643d226d5f7061696422206e616d653d2270616964223e3c2f6d6573736167653e0a3c70726f636573732069643d2250726f63657373223e3c657874656e73696f6e456c656d656e74733e3c753a7661726961626c65733e3c753a696e7075744f75747075742069643d226b696e6422206e616d653d226b696e642220747970653d22737472696e67223e3c2f753a696e7075744f75747075743e3c753a696e7075744f75747075742069643d226361727269656422206e616d653d22636172726965642220747970653d22737472696e67223e3c2f753a696e7075744f75747075743e3c753a696e7075744f75747075742069643d226974656d4f7574636f6d6522206e616d653d226974656d4f7574636f6d652220747970653d22737472696e67223e3c2f753a696e7075744f75747075743e3c2f753a7661726961626c65733e3c2f657874656e73696f6e456c656d656e74733e0a3c73657175656e6365466c6f772069643d2273746172742d66697273742220736f757263655265663d22737461727422207461726765745265663d226669727374223e3c2f73657175656e6365466c6f773e0a3c73657175656e6365466c6f772069643d2266697273742d77686963682220736f757263655265663d22666972737422207461726765745265663d227768696368223e3c2f73657175656e6365466c6f773e0a3c73657175656e6365466c6f772069643d2277686963682d7065725f6974656d5f616374696f6e2220736f757263655265663d22776869636822207461726765745265663d227065725f6974656d5f616374696f6e223e3c2f73657175656e6365466c6f773e0a3c73657175656e6365466c6f772069643d227065725f6974656d5f616374696f6e2d6f7574636f6d655f676174652220736f757263655265663d227065725f6974656d5f616374696f6e22207461726765745265663d226f7574636f6d655f67617465223e3c2f73657175656e6365466c6f773e0a3c73657175656e6365466c6f772069643d226f7574636f6d655f676174652d7365745f7375636365737366756c2220736f757263655265663d226f7574636f6d655f6761746522207461726765745265663d227365745f7375636365737366756c223e3c2f73657175656e6365466c6f773e0a3c73657175656e6365466c6f772069643d227365745f7375636365737366756c2d656e645f7375636365656465642220736f757263655265663d227365745f7375636365737366756c22207461726765745265663d22656e645f737563636565646564223e3c2f73657175656e6365466c6f773e0a3c6578636c7573697665476174657761792069643d227768696368222064656661756c743d2277686963682d7065725f6974656d5f616374696f6e223e3c2f6578636c7573697665476174657761793e0a3c73657175656e6365466c6f772069643d2277686963682d74696d65722220736f757263655265663d22776869636822207461726765745265663d2274696d6572223e3c636f6e646974696f6e45787072657373696f6e3e3d766172732e6b696e64203d3d202274696d6572223c2f636f6e646974696f6e45787072657373696f6e3e3c2f73657175656e6365466c6f773e0a3c73657175656e6365466c6f772069643d2277686963682d6d6573736167652220736f757263655265663d22776869636822207461726765745265663d226d657373616765223e3c636f6e646974696f6e45787072657373696f6e3e3d766172732e6b696e64203d3d20226d657373616765223c2f636f6e646974696f6e45787072657373696f6e3e3c2f73657175656e6365466c6f773e0a3c73657175656e6365466c6f772069643d2277686963682d706572736f6e2220736f757263655265663d22776869636822207461726765745265663d22706572736f6e223e3c636f6e646974696f6e45787072657373696f6e3e3d766172732e6b696e64203d3d2022706572736f6e223c2f636f6e646974696f6e45787072657373696f6e3e3c2f73657175656e6365466c6f773e0a3c73657175656e6365466c6f772069643d2277686963682d6368696c642220736f757263655265663d22776869636822207461726765745265663d226368696c64223e3c636f6e646974696f6e45787072657373696f6e3e3d766172732e6b696e64203d3d20226368696c64223c2f636f6e646974696f6e45787072657373696f6e3e3c2f73657175656e6365466c6f773e0a3c73657175656e6365466c6f772069643d2277686963682d6261636b6f66662220736f757263655265663d22776869636822207461726765745265663d226261636b6f6666223e3c636f6e646974696f6e45787072657373696f6e3e3d766172732e6b696e64203d3d20226261636b6f6666223c2f636f6e646974696f6e45787072657373696f6e3e3c2f73657175656e6365466c6f773e0a3c73657175656e6365466c6f772069643d2277686963682d6c6f6f702220736f757263655265663d22776869636822207461726765745265663d226c6f6f70223e3c636f6e646974696f6e45787072657373696f6e3e3d766172732e6b696e64203d3d20226c6f6f70223c2f636f6e646974696f6e45787072657373696f6e3e3c2f73657175656e6365466c6f773e0a3c73657175656e6365466c6f772069643d2274696d65722d7065725f6974656d5f616374696f6e2220736f757263655265663d2274696d657222207461726765745265663d227065725f6974656d5f616374696f6e223e3c2f73657175656e6365466c6f773e0a3c73657175656e6365466c6f772069643d226d6573736167652d7065725f6974656d5f616374696f6e2220736f757263655265663d226d65737361676522207461726765745265663d227065725f6974656d5f616374696f6e223e3c2f73657175656e6365466c6f773e0a3c73657175656e6365466c6f772069643d22706572736f6e2d7065725f6974656d5f616374696f6e2220736f757263655265663d22706572736f6e22207461726765745265663d227065725f6974656d5f616374696f6e223e3c2f73657175656e6365466c6f773e0a3c73657175656e6365466c6f772069643d226368696c642d7065725f6974656d5f616374696f6e2220736f757263655265663d226368696c6422207461726765745265663d227065725f6974656d5f616374696f6e223e3c2f73657175656e6365466c6f773e0a3c73657175656e6365466c6f772069643d226261636b6f66662d7065725f6974656d5f616374696f6e2220736f757263655265663d226261636b6f666622207461726765745265663d227065725f6974656d5f616374696f6e223e3c2f73657175656e6365466c6f773e0a3c73657175656e6365466c6f772069643d226c6f6f702d7065725f6974656d5f616374696f6e2220736f757263655265663d226c6f6f7022207461726765745265663d227065725f6974656d5f616374696f6e223e3c2f73657175656e6365466c6f773e0a3c696e7465726d65646961746543617463684576656e742069643d2274696d6572223e3c74696d65724576656e74446566696e6974696f6e3e3c74696d654475726174696f6e3e505431483c2f74696d654475726174696f6e3e3c2f74696d65724576656e74446566696e6974696f6e3e3c2f696e7465726d65646961746543617463684576656e743e0a3c696e7465726d65646961746543617463684576656e742069643d226d657373616765223e3c6d6573736167654576656e74446566696e6974696f6e206d6573736167655265663d226d5f70616964223e3c2f6d6573736167654576656e74446566696e6974696f6e3e3c2f696e7465726d65646961746543617463684576656e743e0a3c757365725461736b2069643d22706572736f6e223e3c2f757365725461736b3e0a3c736572766963655461736b2069643d226368696c64223e3c657874656e73696f6e456c656d656e74733e3c753a61637469766974793e3c753a747970652076616c75653d224f7263686573747261746f722e437265617465416e6457616974466f7251756575654974656d223e3c2f753a747970653e3c753a636f6e746578743e3c753a696e707574206e616d653d2271756575654e616d65222076616c75653d226f757473696465223e3c2f753a696e7075743e3c2f753a636f6e746578743e3c753a696e707574206e616d653d224974656d446174612220747970653d226a736f6e223e7b225265666572656e6365223a202261776169746564222c20225370656369666963436f6e74656e74223a207b226e223a20317d7d3c2f753a696e7075743e3c2f753a61637469766974793e3c2f657874656e73696f6e456c656d656e74733e3c2f736572766963655461736b3e0a3c736572766963655461736b2069643d226261636b6f6666223e3c657874656e73696f6e456c656d656e74733e3c753a7265747279206d61785265747279436f756e743d2231222072657472794261636b6f66663d225054314822207265747279416c6c4572726f72733d2274727565223e3c2f753a72657472793e3c2f657874656e73696f6e456c656d656e74733e3c2f736572766963655461736b3e0a3c73756250726f636573732069643d226c6f6f70223e3c6d756c7469496e7374616e63654c6f6f7043686172616374657269737469637320697353657175656e7469616c3d2266616c7365223e3c6c6f6f7043617264696e616c6974793e323c2f6c6f6f7043617264696e616c6974793e3c2f6d756c7469496e7374616e63654c6f6f704368617261637465726973746963733e0a3c73657175656e6365466c6f772069643d2273746172745f6c6f6f702d666f726b2220736f757263655265663d2273746172745f6c6f6f7022207461726765745265663d22666f726b223e3c2f73657175656e6365466c6f773e0a3c73657175656e6365466c6f772069643d22666f726b2d6a6f696e2220736f757263655265663d22666f726b22207461726765745265663d226a6f696e223e3c2f73657175656e6365466c6f773e0a3c73657175656e6365466c6f772069643d226a6f696e2d656e645f6c6f6f702220736f757263655265663d226a6f696e22207461726765745265663d22656e645f6c6f6f70223e3c2f73657175656e6365466c6f773e0a3c73657175656e6365466c6f772069643d22666f726b2d6e61702220736f757263655265663d22666f726b22207461726765745265663d226e6170223e3c2f73657175656e6365466c6f773e0a3c73657175656e6365466c6f772069643d226e61702d6a6f696e2220736f757263655265663d226e617022207461726765745265663d226a6f696e223e3c2f73657175656e6365466c6f773e0a3c706172616c6c656c476174657761792069643d22666f726b223e3c2f706172616c6c656c476174657761793e0a3c706172616c6c656c476174657761792069643d226a6f696e223e3c2f706172616c6c656c476174657761793e0a3c696e7465726d65646961746543617463684576656e742069643d226e6170223e3c74696d65724576656e74446566696e6974696f6e3e3c74696d654475726174696f6e3e505431483c2f74696d654475726174696f6e3e3c2f74696d65724576656e74446566696e6974696f6e3e3c2f696e7465726d65646961746543617463684576656e743e0a3c73746172744576656e742069643d2273746172745f6c6f6f70223e3c2f73746172744576656e743e0a3c656e644576656e742069643d22656e645f6c6f6f70223e3c2f656e644576656e743e3c2f73756250726f636573733e0a3c6578636c7573697665476174657761792069643d226f7574636f6d655f67617465222064656661756c743d226f7574636f6d655f676174652d7365745f7375636365737366756c223e3c2f6578636c7573697665476174657761793e0a3c73657175656e6365466c6f772069643d226f7574636f6d655f676174652d7365745f6661696c65642220736f757263655265663d226f7574636f6d655f6761746522207461726765745265663d227365745f6661696c6564223e3c636f6e646974696f6e45787072657373696f6e3e3d766172732e6974656d4f7574636f6d65203d3d20226661696c757265223c2f636f6e646974696f6e45787072657373696f6e3e3c2f73657175656e6365466c6f773e0a3c73657175656e6365466c6f772069643d226f7574636f6d655f676174652d706f7374706f6e652220736f757263655265663d226f7574636f6d655f6761746522207461726765745265663d22706f7374706f6e65223e3c636f6e646974696f6e45787072657373696f6e3e3d766172732e6974656d4f7574636f6d65203d3d20226465666572223c2f636f6e646974696f6e45787072657373696f6e3e3c2f73657175656e6365466c6f773e0a3c73657175656e6365466c6f772069643d227365745f6661696c65642d656e645f6661696c65642220736f757263655265663d227365745f6661696c656422207461726765745265663d22656e645f6661696c6564223e3c2f73657175656e6365466c6f773e0a3c73657175656e6365466c6f772069643d22706f7374706f6e652d656e645f706f7374706f6e65642220736f757263655265663d22706f7374706f6e6522207461726765745265663d22656e645f706f7374706f6e6564223e3c2f73657175656e6365466c6f773e0a3c73746172744576656e742069643d227374617274223e3c2f73746172744576656e743e0a3c736572766963655461736b2069643d226669727374223e3c2f736572766963655461736b3e0a3c736572766963655461736b2069643d227065725f6974656d5f616374696f6e223e3c2f736572766963655461736b3e0a3c736572766963655461736b2069643d227365745f7375636365737366756c223e3c2f736572766963655461736b3e0a3c656e644576656e742069643d22656e645f737563636565646564223e3c2f656e644576656e743e0a3c736572766963655461736b2069643d227365745f6661696c6564223e3c2f736572766963655461736b3e0a3c736572766963655461736b2069643d22706f7374706f6e65223e3c2f736572766963655461736b3e0a3c656e644576656e742069643d22656e645f6661696c6564223e3c2f656e644576656e743e0a3c656e644576656e742069643d22656e645f706f7374706f6e6564223e3c2f656e644576656e743e3c2f70726f636573733e3c2f646566696e6974696f6e733e', 1798693228152721);
INSERT INTO public.dispatches (id, dispatcher, queue_id, source, trigger, instance_id, cursor_id, agent, machine, read, added, duplicates, rejected, warnings, error, started_at, ended_at) VALUES (1, 'load', 2, 'rows.csv', 'schedule', '01a2ca78-92d0-7b96-ac65-4dab41b1be6f', NULL, 'ana', 'vm-1', 0, 0, 0, 0, '[]', NULL, 1798693229173359, NULL);
INSERT INTO public.events (id, at, queue_id, item_id, instance_id, kind, level, status, agent, machine, element, message, data) VALUES (1, 1798693227926715, 2, 1, NULL, 'added', 'INFO', 'new', 'ana', 'vm-1', NULL, 'Added.', NULL);
INSERT INTO public.events (id, at, queue_id, item_id, instance_id, kind, level, status, agent, machine, element, message, data) VALUES (2, 1798693227952460, 1, 2, NULL, 'added', 'INFO', 'new', 'ana', 'vm-1', NULL, 'Added.', NULL);
INSERT INTO public.events (id, at, queue_id, item_id, instance_id, kind, level, status, agent, machine, element, message, data) VALUES (3, 1798693227971651, 1, 3, NULL, 'added', 'INFO', 'new', 'ana', 'vm-1', NULL, 'Added.', NULL);
INSERT INTO public.events (id, at, queue_id, item_id, instance_id, kind, level, status, agent, machine, element, message, data) VALUES (4, 1798693227987067, 1, 4, NULL, 'added', 'INFO', 'new', 'ana', 'vm-1', NULL, 'Added.', NULL);
INSERT INTO public.events (id, at, queue_id, item_id, instance_id, kind, level, status, agent, machine, element, message, data) VALUES (5, 1798693228011095, 1, 5, NULL, 'added', 'INFO', 'new', 'ana', 'vm-1', NULL, 'Added.', NULL);
INSERT INTO public.events (id, at, queue_id, item_id, instance_id, kind, level, status, agent, machine, element, message, data) VALUES (6, 1798693228026231, 1, 6, NULL, 'added', 'INFO', 'new', 'ana', 'vm-1', NULL, 'Added.', NULL);
INSERT INTO public.events (id, at, queue_id, item_id, instance_id, kind, level, status, agent, machine, element, message, data) VALUES (7, 1798693228044563, 1, 7, NULL, 'added', 'INFO', 'new', 'ana', 'vm-1', NULL, 'Added.', NULL);
INSERT INTO public.events (id, at, queue_id, item_id, instance_id, kind, level, status, agent, machine, element, message, data) VALUES (8, 1798693228062996, 1, 8, NULL, 'added', 'INFO', 'new', 'ana', 'vm-1', NULL, 'Added.', NULL);
INSERT INTO public.events (id, at, queue_id, item_id, instance_id, kind, level, status, agent, machine, element, message, data) VALUES (9, 1798693228091082, 1, 9, NULL, 'added', 'INFO', 'new', 'ana', 'vm-1', NULL, 'Added.', NULL);
INSERT INTO public.events (id, at, queue_id, item_id, instance_id, kind, level, status, agent, machine, element, message, data) VALUES (10, 1798693228107540, 1, 10, NULL, 'added', 'INFO', 'new', 'ana', 'vm-1', NULL, 'Added.', NULL);
INSERT INTO public.events (id, at, queue_id, item_id, instance_id, kind, level, status, agent, machine, element, message, data) VALUES (11, 1798693228136051, 1, 11, NULL, 'added', 'INFO', 'new', 'ana', 'vm-1', NULL, 'Added.', NULL);
INSERT INTO public.events (id, at, queue_id, item_id, instance_id, kind, level, status, agent, machine, element, message, data) VALUES (12, 1798693228314830, 1, 2, '01a2ca78-8f63-79c6-865e-6e8ec758fa8d', 'claimed', 'INFO', 'in_progress', 'worker', 'vm-1', NULL, 'Claimed, and its instance started.', NULL);
INSERT INTO public.events (id, at, queue_id, item_id, instance_id, kind, level, status, agent, machine, element, message, data) VALUES (13, 1798693228409404, 1, 2, '01a2ca78-8f63-79c6-865e-6e8ec758fa8d', 'waiting', 'INFO', NULL, 'worker', 'vm-1', NULL, 'Waiting for a timer, until 2026-12-31T06:00:28.409404Z.', NULL);
INSERT INTO public.events (id, at, queue_id, item_id, instance_id, kind, level, status, agent, machine, element, message, data) VALUES (14, 1798693228409404, 1, 3, '01a2ca78-8f9e-7890-b500-cca343f8dd2b', 'claimed', 'INFO', 'in_progress', 'worker', 'vm-1', NULL, 'Claimed, and its instance started.', NULL);
INSERT INTO public.events (id, at, queue_id, item_id, instance_id, kind, level, status, agent, machine, element, message, data) VALUES (15, 1798693228462952, 1, 3, '01a2ca78-8f9e-7890-b500-cca343f8dd2b', 'waiting', 'INFO', NULL, 'worker', 'vm-1', NULL, 'Waiting for the message ''paid''.', NULL);
INSERT INTO public.events (id, at, queue_id, item_id, instance_id, kind, level, status, agent, machine, element, message, data) VALUES (16, 1798693228462952, 1, 4, '01a2ca78-8fc7-7513-b70b-12fa43e3ff08', 'claimed', 'INFO', 'in_progress', 'worker', 'vm-1', NULL, 'Claimed, and its instance started.', NULL);
INSERT INTO public.events (id, at, queue_id, item_id, instance_id, kind, level, status, agent, machine, element, message, data) VALUES (17, 1798693228502616, 1, 4, '01a2ca78-8fc7-7513-b70b-12fa43e3ff08', 'waiting', 'INFO', NULL, 'worker', 'vm-1', NULL, 'Waiting for a person: person.', NULL);
INSERT INTO public.events (id, at, queue_id, item_id, instance_id, kind, level, status, agent, machine, element, message, data) VALUES (18, 1798693228502616, 1, 5, '01a2ca78-8fe3-72d1-a745-8ac27e0f3873', 'claimed', 'INFO', 'in_progress', 'worker', 'vm-1', NULL, 'Claimed, and its instance started.', NULL);
INSERT INTO public.events (id, at, queue_id, item_id, instance_id, kind, level, status, agent, machine, element, message, data) VALUES (19, 1798693228534905, 2, 12, NULL, 'added', 'INFO', 'new', 'worker', 'vm-1', NULL, 'Added.', NULL);
INSERT INTO public.events (id, at, queue_id, item_id, instance_id, kind, level, status, agent, machine, element, message, data) VALUES (20, 1798693228534905, 1, 5, '01a2ca78-8fe3-72d1-a745-8ac27e0f3873', 'enqueued', 'INFO', NULL, 'worker', 'vm-1', 'child', 'Added 1 of 1 to a queue; 0 were there already.', NULL);
INSERT INTO public.events (id, at, queue_id, item_id, instance_id, kind, level, status, agent, machine, element, message, data) VALUES (21, 1798693228534905, 1, 5, '01a2ca78-8fe3-72d1-a745-8ac27e0f3873', 'waiting', 'INFO', NULL, 'worker', 'vm-1', NULL, 'Waiting for item 12 of the queue ''outside''.', NULL);
INSERT INTO public.events (id, at, queue_id, item_id, instance_id, kind, level, status, agent, machine, element, message, data) VALUES (22, 1798693228534905, 1, 6, '01a2ca78-9041-76be-8c3e-2520c9ad2b2a', 'claimed', 'INFO', 'in_progress', 'worker', 'vm-1', NULL, 'Claimed, and its instance started.', NULL);
INSERT INTO public.events (id, at, queue_id, item_id, instance_id, kind, level, status, agent, machine, element, message, data) VALUES (23, 1798693228680095, 1, 6, '01a2ca78-9041-76be-8c3e-2520c9ad2b2a', 'waiting', 'INFO', NULL, 'worker', 'vm-1', NULL, 'Waiting for a timer, until 2026-12-31T06:00:28.680095Z.', NULL);
INSERT INTO public.events (id, at, queue_id, item_id, instance_id, kind, level, status, agent, machine, element, message, data) VALUES (24, 1798693228680095, 1, 7, '01a2ca78-90ab-74d2-86cb-ea7be0403cea', 'claimed', 'INFO', 'in_progress', 'worker', 'vm-1', NULL, 'Claimed, and its instance started.', NULL);
INSERT INTO public.events (id, at, queue_id, item_id, instance_id, kind, level, status, agent, machine, element, message, data) VALUES (25, 1798693228723316, 1, 7, '01a2ca78-90ab-74d2-86cb-ea7be0403cea', 'waiting', 'INFO', NULL, 'worker', 'vm-1', NULL, 'Waiting for a timer, until 2026-12-31T06:00:28.723316Z; a timer, until 2026-12-31T06:00:28.723316Z.', NULL);
INSERT INTO public.events (id, at, queue_id, item_id, instance_id, kind, level, status, agent, machine, element, message, data) VALUES (26, 1798693228723316, 1, 8, '01a2ca78-90cc-7c7b-a4ea-cd0036705176', 'claimed', 'INFO', 'in_progress', 'worker', 'vm-1', NULL, 'Claimed, and its instance started.', NULL);
INSERT INTO public.events (id, at, queue_id, item_id, instance_id, kind, level, status, agent, machine, element, message, data) VALUES (27, 1798693228770541, 1, 8, '01a2ca78-90cc-7c7b-a4ea-cd0036705176', 'succeeded', 'SUCCESS', 'successful', 'worker', 'vm-1', 'set_successful', 'Successful.', NULL);
INSERT INTO public.events (id, at, queue_id, item_id, instance_id, kind, level, status, agent, machine, element, message, data) VALUES (28, 1798693228770541, 1, 9, '01a2ca78-9103-76a0-8e53-674b252ae325', 'claimed', 'INFO', 'in_progress', 'worker', 'vm-1', NULL, 'Claimed, and its instance started.', NULL);
INSERT INTO public.events (id, at, queue_id, item_id, instance_id, kind, level, status, agent, machine, element, message, data) VALUES (29, 1798693228820431, 1, 9, '01a2ca78-9103-76a0-8e53-674b252ae325', 'failed', 'ERROR', 'failed', 'worker', 'vm-1', 'set_failed', 'Failed (business): Blocked', NULL);
INSERT INTO public.events (id, at, queue_id, item_id, instance_id, kind, level, status, agent, machine, element, message, data) VALUES (30, 1798693228820431, 1, 10, '01a2ca78-9124-763d-9ccb-646ba1666ea5', 'claimed', 'INFO', 'in_progress', 'worker', 'vm-1', NULL, 'Claimed, and its instance started.', NULL);
INSERT INTO public.events (id, at, queue_id, item_id, instance_id, kind, level, status, agent, machine, element, message, data) VALUES (31, 1798693228858693, 1, 10, '01a2ca78-9124-763d-9ccb-646ba1666ea5', 'failed', 'ERROR', 'failed', 'worker', 'vm-1', 'set_failed', 'Failed (technical): Timed out', NULL);
INSERT INTO public.events (id, at, queue_id, item_id, instance_id, kind, level, status, agent, machine, element, message, data) VALUES (32, 1798693228858693, 1, 13, NULL, 'added', 'INFO', 'new', 'worker', 'vm-1', NULL, 'Added as attempt 2, a retry of item 10.', NULL);
INSERT INTO public.events (id, at, queue_id, item_id, instance_id, kind, level, status, agent, machine, element, message, data) VALUES (33, 1798693228858693, 1, 10, NULL, 'retried', 'INFO', 'retried', 'worker', 'vm-1', NULL, 'Retried as item 13.', NULL);
INSERT INTO public.events (id, at, queue_id, item_id, instance_id, kind, level, status, agent, machine, element, message, data) VALUES (34, 1798693228858693, 1, 11, '01a2ca78-9173-74ef-96b8-faeea1f49719', 'claimed', 'INFO', 'in_progress', 'worker', 'vm-1', NULL, 'Claimed, and its instance started.', NULL);
INSERT INTO public.events (id, at, queue_id, item_id, instance_id, kind, level, status, agent, machine, element, message, data) VALUES (35, 1798693228945928, 1, 11, '01a2ca78-9173-74ef-96b8-faeea1f49719', 'postponed', 'INFO', 'new', 'worker', 'vm-1', 'postpone', 'Postponed until 2026-12-31T06:00:28.945928Z.', NULL);
INSERT INTO public.events (id, at, queue_id, item_id, instance_id, kind, level, status, agent, machine, element, message, data) VALUES (36, 1798693229116809, 1, 14, NULL, 'added', 'INFO', 'new', 'ana', 'vm-1', NULL, 'Added.', NULL);
INSERT INTO public.events (id, at, queue_id, item_id, instance_id, kind, level, status, agent, machine, element, message, data) VALUES (37, 1798693229136636, 1, 15, NULL, 'added', 'INFO', 'new', 'ana', 'vm-1', NULL, 'Added.', NULL);
INSERT INTO public.events (id, at, queue_id, item_id, instance_id, kind, level, status, agent, machine, element, message, data) VALUES (38, 1798693229173359, 1, 14, NULL, 'abandoned', 'WARNING', 'abandoned', 'ana', 'vm-1', NULL, 'Abandoned.', NULL);
INSERT INTO public.events (id, at, queue_id, item_id, instance_id, kind, level, status, agent, machine, element, message, data) VALUES (39, 1798693229173359, 1, 15, NULL, 'deleted', 'INFO', 'deleted', 'ana', 'vm-1', NULL, 'Deleted.', NULL);
INSERT INTO public.events (id, at, queue_id, item_id, instance_id, kind, level, status, agent, machine, element, message, data) VALUES (40, 1798693229173359, 1, 14, NULL, 'commented', 'INFO', NULL, 'ana', 'vm-1', NULL, 'Added a comment.', NULL);
INSERT INTO public.events (id, at, queue_id, item_id, instance_id, kind, level, status, agent, machine, element, message, data) VALUES (41, 1798693229173359, NULL, NULL, NULL, 'token_created', 'INFO', NULL, 'ana', 'vm-1', NULL, 'The robot token ''robot'' was created.', NULL);
INSERT INTO public.events (id, at, queue_id, item_id, instance_id, kind, level, status, agent, machine, element, message, data) VALUES (42, 1798693229173359, 2, 1, NULL, 'claimed', 'INFO', 'in_progress', 'ana', 'vm-1', NULL, 'Claimed by an outside performer.', NULL);
INSERT INTO public.events (id, at, queue_id, item_id, instance_id, kind, level, status, agent, machine, element, message, data) VALUES (43, 1798693229173359, 2, NULL, '01a2ca78-92d0-7b96-ac65-4dab41b1be6f', 'started', 'INFO', NULL, 'ana', 'vm-1', NULL, 'The dispatcher ''load'' was started by schedule.', NULL);
INSERT INTO public.events (id, at, queue_id, item_id, instance_id, kind, level, status, agent, machine, element, message, data) VALUES (44, 1798693229363474, 1, 16, NULL, 'added', 'INFO', 'new', 'ana', 'vm-1', NULL, 'Added.', NULL);
INSERT INTO public.events (id, at, queue_id, item_id, instance_id, kind, level, status, agent, machine, element, message, data) VALUES (45, 1798693229392497, 1, 17, NULL, 'added', 'INFO', 'new', 'ana', 'vm-1', NULL, 'Added.', NULL);
INSERT INTO public.events (id, at, queue_id, item_id, instance_id, kind, level, status, agent, machine, element, message, data) VALUES (46, 1798693229554699, 1, 16, '01a2ca78-9403-7e7e-b855-8cf6c98e1b46', 'claimed', 'INFO', 'in_progress', 'worker', 'vm-1', NULL, 'Claimed, and its instance started.', NULL);
INSERT INTO public.held_references (queue_id, reference, key) VALUES (2, 'claimed', '01a2ca78-8d91-749f-8531-4dea581f4d16');
INSERT INTO public.held_references (queue_id, reference, key) VALUES (1, 'timer', '01a2ca78-8dae-710d-b378-28f7c5a71eb8');
INSERT INTO public.held_references (queue_id, reference, key) VALUES (1, 'message', '01a2ca78-8dc3-77da-8175-8b9e770154e0');
INSERT INTO public.held_references (queue_id, reference, key) VALUES (1, 'person', '01a2ca78-8dd1-73db-83e6-899c2880056a');
INSERT INTO public.held_references (queue_id, reference, key) VALUES (1, 'child', '01a2ca78-8de7-7907-9ef5-13b4ddbb248d');
INSERT INTO public.held_references (queue_id, reference, key) VALUES (1, 'backoff', '01a2ca78-8df0-7d5a-92b8-bc236957006d');
INSERT INTO public.held_references (queue_id, reference, key) VALUES (1, 'loop', '01a2ca78-8e0c-7b51-8937-b6acaad15a98');
INSERT INTO public.held_references (queue_id, reference, key) VALUES (1, 'successful', '01a2ca78-8e1b-7e6e-b281-b0acc7fdbc34');
INSERT INTO public.held_references (queue_id, reference, key) VALUES (1, 'failed', '01a2ca78-8e37-78aa-ab13-314b68cc7410');
INSERT INTO public.held_references (queue_id, reference, key) VALUES (1, 'retried', '01a2ca78-8e4b-7869-95b5-4485b59a1a83');
INSERT INTO public.held_references (queue_id, reference, key) VALUES (1, 'postponed', '01a2ca78-8e68-74af-a123-d0292d8f1681');
INSERT INTO public.held_references (queue_id, reference, key) VALUES (2, 'awaited', '01a2ca78-8ffe-7107-aba8-4be6b46999e1');
INSERT INTO public.held_references (queue_id, reference, key) VALUES (1, 'abandoned', '01a2ca78-923b-76fb-9674-f0288ad54c24');
INSERT INTO public.held_references (queue_id, reference, key) VALUES (1, 'running', '01a2ca78-9332-75c3-afc7-5eff29b6fe06');
INSERT INTO public.held_references (queue_id, reference, key) VALUES (1, 'new', '01a2ca78-934e-7ce4-8b9a-6c2134829636');
INSERT INTO public.instances (id, deployment_id, queue_id, item_id, claim, dispatch_id, status, worker_id, epoch, recoveries, mark, started_at, ended_at, fault, steps, trail, variables, state) VALUES ('01a2ca78-8f63-79c6-865e-6e8ec758fa8d', 2, 1, 2, 'c818899c9235ff4d82585001904b5011', NULL, 'waiting', NULL, 1, 0, NULL, 1798693228314830, NULL, NULL, '{}', NULL, NULL, '{"format":1,"diagram":"eff21593a974","counters":[4,2,4],"variables":{"kind":"timer","carried":"before timer","itemOutcome":null,"queueItem":{"text":"ação","amount":1520.75}},"path":["start","first","which","timer"],"flows":["first-which","start-first","which-timer"],"scope":{"visits":{"first":1,"timer":1}},"tokens":[{"id":4,"spec":"timer","state":8,"parent":-1,"occurrence":"0","request":{"kind":"Timer","id":"2","due":"2026-12-31T06:00:28.409404+00:00"}}]}');
INSERT INTO public.instances (id, deployment_id, queue_id, item_id, claim, dispatch_id, status, worker_id, epoch, recoveries, mark, started_at, ended_at, fault, steps, trail, variables, state) VALUES ('01a2ca78-8f9e-7890-b500-cca343f8dd2b', 2, 1, 3, '01041fc0147db0fa838adb48f37a7cf1', NULL, 'waiting', NULL, 1, 0, NULL, 1798693228409404, NULL, NULL, '{}', NULL, NULL, '{"format":1,"diagram":"eff21593a974","counters":[4,2,4],"variables":{"kind":"message","carried":"before message","itemOutcome":null,"queueItem":{"text":"ação","amount":1520.75}},"path":["start","first","which","message"],"flows":["first-which","start-first","which-message"],"scope":{"visits":{"first":1,"message":1}},"tokens":[{"id":4,"spec":"message","state":8,"parent":-1,"occurrence":"0","request":{"kind":"AwaitMessage","id":"2","name":"paid"}}]}');
INSERT INTO public.instances (id, deployment_id, queue_id, item_id, claim, dispatch_id, status, worker_id, epoch, recoveries, mark, started_at, ended_at, fault, steps, trail, variables, state) VALUES ('01a2ca78-8fc7-7513-b70b-12fa43e3ff08', 2, 1, 4, 'e46c56662d674df2993157eb4c34407a', NULL, 'waiting', NULL, 1, 0, NULL, 1798693228462952, NULL, NULL, '{}', NULL, NULL, '{"format":1,"diagram":"eff21593a974","counters":[4,2,4],"variables":{"kind":"person","carried":"before person","itemOutcome":null,"queueItem":{"text":"ação","amount":1520.75}},"path":["start","first","which","person"],"flows":["first-which","start-first","which-person"],"scope":{"visits":{"first":1,"person":1}},"tokens":[{"id":4,"spec":"person","state":16,"parent":-1,"occurrence":"0","request":{"kind":"HumanTask","id":"2","title":"person"}}]}');
INSERT INTO public.instances (id, deployment_id, queue_id, item_id, claim, dispatch_id, status, worker_id, epoch, recoveries, mark, started_at, ended_at, fault, steps, trail, variables, state) VALUES ('01a2ca78-8fe3-72d1-a745-8ac27e0f3873', 2, 1, 5, 'a0707d36fd3b46aac58496ee8022d970', NULL, 'waiting', NULL, 1, 0, NULL, 1798693228502616, NULL, NULL, '{"singles":1}', NULL, NULL, '{"format":1,"diagram":"eff21593a974","counters":[4,2,4],"variables":{"kind":"child","carried":"before child","itemOutcome":null,"queueItem":{"text":"ação","amount":1520.75}},"path":["start","first","which","child"],"flows":["first-which","start-first","which-child"],"scope":{"visits":{"first":1,"child":1}},"tokens":[{"id":4,"spec":"child","state":32,"parent":-1,"occurrence":"0","request":{"kind":"AddItems","id":"2","queue":"outside","items":[{"Reference":"awaited","SpecificContent":{"n":1}}],"single":true,"wait":true}}]}');
INSERT INTO public.instances (id, deployment_id, queue_id, item_id, claim, dispatch_id, status, worker_id, epoch, recoveries, mark, started_at, ended_at, fault, steps, trail, variables, state) VALUES ('01a2ca78-90ab-74d2-86cb-ea7be0403cea', 2, 1, 7, '7450e58156b1f3eee11a633de75161da', NULL, 'waiting', NULL, 1, 0, NULL, 1798693228680095, NULL, NULL, '{}', NULL, NULL, '{"format":1,"diagram":"eff21593a974","counters":[14,3,12],"variables":{"kind":"loop","carried":"before loop","itemOutcome":null,"queueItem":{"text":"ação","amount":1520.75}},"path":["start","first","which","loop","start_loop","start_loop","fork","fork","nap","nap"],"flows":["first-which","fork-join","fork-nap","start-first","start_loop-fork","which-loop"],"scope":{"visits":{"first":1,"loop":1}},"tokens":[{"id":4,"spec":"loop","state":32,"parent":-1,"occurrence":"0","data":{"items":null,"count":2,"done":0,"gathered":{}}},{"id":5,"spec":"loop#each","state":32,"parent":4,"occurrence":"0.0","data":{"index":0},"scope":{"visits":{"nap":1}}},{"id":6,"spec":"loop#each","state":32,"parent":4,"occurrence":"0.1","data":{"index":1},"scope":{"visits":{"nap":1}}},{"id":11,"spec":"join","state":8,"parent":-6,"data":{"arrived":{"fork-join":1}}},{"id":12,"spec":"nap","state":8,"parent":-6,"occurrence":"0.0/0","request":{"kind":"Timer","id":"2","due":"2026-12-31T06:00:28.723316+00:00"}},{"id":13,"spec":"join","state":8,"parent":-7,"data":{"arrived":{"fork-join":1}}},{"id":14,"spec":"nap","state":8,"parent":-7,"occurrence":"0.1/0","request":{"kind":"Timer","id":"3","due":"2026-12-31T06:00:28.723316+00:00"}}]}');
INSERT INTO public.instances (id, deployment_id, queue_id, item_id, claim, dispatch_id, status, worker_id, epoch, recoveries, mark, started_at, ended_at, fault, steps, trail, variables, state) VALUES ('01a2ca78-9041-76be-8c3e-2520c9ad2b2a', 2, 1, 6, 'bd2574503796c2f59ff96d4cf38f599e', NULL, 'waiting', NULL, 1, 0, NULL, 1798693228534905, NULL, NULL, '{}', NULL, NULL, '{"format":1,"diagram":"eff21593a974","counters":[4,3,4],"variables":{"kind":"backoff","carried":"before backoff","itemOutcome":null,"queueItem":{"text":"ação","amount":1520.75}},"path":["start","first","which","backoff"],"flows":["first-which","start-first","which-backoff"],"scope":{"visits":{"first":1,"backoff":1}},"tokens":[{"id":4,"spec":"backoff","state":128,"parent":-1,"occurrence":"0","data":{"retries":1,"backing_off":true},"request":{"kind":"Timer","id":"3","due":"2026-12-31T06:00:28.680095+00:00"}}]}');
INSERT INTO public.instances (id, deployment_id, queue_id, item_id, claim, dispatch_id, status, worker_id, epoch, recoveries, mark, started_at, ended_at, fault, steps, trail, variables, state) VALUES ('01a2ca78-90cc-7c7b-a4ea-cd0036705176', 2, 1, 8, '336c398884e3b463faccd7e7ae84097e', NULL, 'completed', NULL, 1, 0, 'successful', 1798693228723316, 1798693228770541, NULL, NULL, '{"path":["start","first","which","per_item_action","outcome_gate","set_successful","end_succeeded"],"flows":["first-which","outcome_gate-set_successful","per_item_action-outcome_gate","set_successful-end_succeeded","start-first","which-per_item_action"]}', '{"kind":"successful","carried":"before successful","itemOutcome":"success","queueItem":{"text":"ação","amount":1520.75},"itemOutput":{"carried":"before successful","payload":{"text":"ação","amount":1520.75}},"itemAnalytics":null}', NULL);
INSERT INTO public.instances (id, deployment_id, queue_id, item_id, claim, dispatch_id, status, worker_id, epoch, recoveries, mark, started_at, ended_at, fault, steps, trail, variables, state) VALUES ('01a2ca78-9103-76a0-8e53-674b252ae325', 2, 1, 9, '29b432540c43a847f74431dca451787f', NULL, 'completed', NULL, 1, 0, 'failed', 1798693228770541, 1798693228820431, NULL, NULL, '{"path":["start","first","which","per_item_action","outcome_gate","set_failed","end_failed"],"flows":["first-which","outcome_gate-set_failed","per_item_action-outcome_gate","set_failed-end_failed","start-first","which-per_item_action"]}', '{"kind":"failed","carried":"before failed","itemOutcome":"failure","queueItem":{"text":"ação","amount":1520.75},"failureType":"business","failureReason":"Blocked","failureDetail":""}', NULL);
INSERT INTO public.instances (id, deployment_id, queue_id, item_id, claim, dispatch_id, status, worker_id, epoch, recoveries, mark, started_at, ended_at, fault, steps, trail, variables, state) VALUES ('01a2ca78-9124-763d-9ccb-646ba1666ea5', 2, 1, 10, '9dcce80810b5396ff2d2e1b2bdf68e1a', NULL, 'completed', NULL, 1, 0, 'failed', 1798693228820431, 1798693228858693, NULL, NULL, '{"path":["start","first","which","per_item_action","outcome_gate","set_failed","end_failed"],"flows":["first-which","outcome_gate-set_failed","per_item_action-outcome_gate","set_failed-end_failed","start-first","which-per_item_action"]}', '{"kind":"retried","carried":"before retried","itemOutcome":"failure","queueItem":{"text":"ação","amount":1520.75},"failureType":"technical","failureReason":"Timed out","failureDetail":""}', NULL);
INSERT INTO public.instances (id, deployment_id, queue_id, item_id, claim, dispatch_id, status, worker_id, epoch, recoveries, mark, started_at, ended_at, fault, steps, trail, variables, state) VALUES ('01a2ca78-9173-74ef-96b8-faeea1f49719', 2, 1, 11, '011e9b94f2e4bcf84bed3c31f5bd1ea2', NULL, 'completed', NULL, 1, 0, 'postponed', 1798693228858693, 1798693228945928, NULL, NULL, '{"path":["start","first","which","per_item_action","outcome_gate","postpone","end_postponed"],"flows":["first-which","outcome_gate-postpone","per_item_action-outcome_gate","postpone-end_postponed","start-first","which-per_item_action"]}', '{"kind":"postponed","carried":"before postponed","itemOutcome":"defer","queueItem":{"text":"ação","amount":1520.75},"postponeUntil":"1h","postponeDeadline":null}', NULL);
INSERT INTO public.instances (id, deployment_id, queue_id, item_id, claim, dispatch_id, status, worker_id, epoch, recoveries, mark, started_at, ended_at, fault, steps, trail, variables, state) VALUES ('01a2ca78-92d0-7b96-ac65-4dab41b1be6f', 1, NULL, NULL, NULL, 1, 'ready', NULL, 1, 0, NULL, 1798693229173359, NULL, NULL, '{}', NULL, NULL, '{"format":1,"diagram":"db57a9ee4175","counters":[1,0,0],"variables":{},"path":[],"flows":[],"scope":{"visits":{}},"tokens":[{"id":1,"spec":"start","state":16,"parent":-1}]}');
INSERT INTO public.instances (id, deployment_id, queue_id, item_id, claim, dispatch_id, status, worker_id, epoch, recoveries, mark, started_at, ended_at, fault, steps, trail, variables, state) VALUES ('01a2ca78-9403-7e7e-b855-8cf6c98e1b46', 2, 1, 16, '444e0fcaae13942ef2b0a38e5094b24a', NULL, 'running', '01a2ca78-936f-749b-acfa-86940781236c', 1, 0, NULL, 1798693229554699, NULL, NULL, '{"started":["2"]}', NULL, NULL, '{"format":1,"diagram":"eff21593a974","counters":[4,2,4],"variables":{"kind":"running","carried":"before running","itemOutcome":null,"queueItem":{}},"path":["start","first","which","per_item_action"],"flows":["first-which","start-first","which-per_item_action"],"scope":{"visits":{"first":1,"per_item_action":1}},"tokens":[{"id":4,"spec":"per_item_action","state":32,"parent":-1,"occurrence":"0","request":{"kind":"Call","id":"2"}}]}');
INSERT INTO public.items (id, key, queue_id, reference, status, line, turn, priority, deadline, postpone_until, attempt, retry_of, first_attempt, retries_used, postponements, claim, abandon_at, waiting_for, progress, review, agent, machine, created_at, started_at, ended_at, failure_type, failure_reason, failure_detail, output, analytics, specific_data) VALUES (2, '01a2ca78-8dae-710d-b378-28f7c5a71eb8', 1, 'timer', 'in_progress', NULL, 1729382256910270463, 'normal', NULL, NULL, 1, NULL, NULL, 0, 0, 'c818899c9235ff4d82585001904b5011', NULL, 'a timer, until 2026-12-31T06:00:28.409404Z', NULL, NULL, 'worker', 'vm-1', 1798693227952460, 1798693228314830, NULL, NULL, NULL, NULL, NULL, NULL, '{"text":"ação","amount":1520.75}');
INSERT INTO public.items (id, key, queue_id, reference, status, line, turn, priority, deadline, postpone_until, attempt, retry_of, first_attempt, retries_used, postponements, claim, abandon_at, waiting_for, progress, review, agent, machine, created_at, started_at, ended_at, failure_type, failure_reason, failure_detail, output, analytics, specific_data) VALUES (3, '01a2ca78-8dc3-77da-8175-8b9e770154e0', 1, 'message', 'in_progress', NULL, 1729382256910270463, 'normal', NULL, NULL, 1, NULL, NULL, 0, 0, '01041fc0147db0fa838adb48f37a7cf1', NULL, 'the message ''paid''', NULL, NULL, 'worker', 'vm-1', 1798693227971651, 1798693228409404, NULL, NULL, NULL, NULL, NULL, NULL, '{"text":"ação","amount":1520.75}');
INSERT INTO public.items (id, key, queue_id, reference, status, line, turn, priority, deadline, postpone_until, attempt, retry_of, first_attempt, retries_used, postponements, claim, abandon_at, waiting_for, progress, review, agent, machine, created_at, started_at, ended_at, failure_type, failure_reason, failure_detail, output, analytics, specific_data) VALUES (4, '01a2ca78-8dd1-73db-83e6-899c2880056a', 1, 'person', 'in_progress', NULL, 1729382256910270463, 'normal', NULL, NULL, 1, NULL, NULL, 0, 0, 'e46c56662d674df2993157eb4c34407a', NULL, 'a person: person', NULL, NULL, 'worker', 'vm-1', 1798693227987067, 1798693228462952, NULL, NULL, NULL, NULL, NULL, NULL, '{"text":"ação","amount":1520.75}');
INSERT INTO public.items (id, key, queue_id, reference, status, line, turn, priority, deadline, postpone_until, attempt, retry_of, first_attempt, retries_used, postponements, claim, abandon_at, waiting_for, progress, review, agent, machine, created_at, started_at, ended_at, failure_type, failure_reason, failure_detail, output, analytics, specific_data) VALUES (12, '01a2ca78-8ffe-7107-aba8-4be6b46999e1', 2, 'awaited', 'new', 'ready', 1729382256910270463, 'normal', NULL, NULL, 1, NULL, NULL, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 1798693228534905, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{"n":1}');
INSERT INTO public.items (id, key, queue_id, reference, status, line, turn, priority, deadline, postpone_until, attempt, retry_of, first_attempt, retries_used, postponements, claim, abandon_at, waiting_for, progress, review, agent, machine, created_at, started_at, ended_at, failure_type, failure_reason, failure_detail, output, analytics, specific_data) VALUES (5, '01a2ca78-8de7-7907-9ef5-13b4ddbb248d', 1, 'child', 'in_progress', NULL, 1729382256910270463, 'normal', NULL, NULL, 1, NULL, NULL, 0, 0, 'a0707d36fd3b46aac58496ee8022d970', NULL, 'item 12 of the queue ''outside''', NULL, NULL, 'worker', 'vm-1', 1798693228011095, 1798693228502616, NULL, NULL, NULL, NULL, NULL, NULL, '{"text":"ação","amount":1520.75}');
INSERT INTO public.items (id, key, queue_id, reference, status, line, turn, priority, deadline, postpone_until, attempt, retry_of, first_attempt, retries_used, postponements, claim, abandon_at, waiting_for, progress, review, agent, machine, created_at, started_at, ended_at, failure_type, failure_reason, failure_detail, output, analytics, specific_data) VALUES (6, '01a2ca78-8df0-7d5a-92b8-bc236957006d', 1, 'backoff', 'in_progress', NULL, 1729382256910270463, 'normal', NULL, NULL, 1, NULL, NULL, 0, 0, 'bd2574503796c2f59ff96d4cf38f599e', NULL, 'a timer, until 2026-12-31T06:00:28.680095Z', NULL, NULL, 'worker', 'vm-1', 1798693228026231, 1798693228534905, NULL, NULL, NULL, NULL, NULL, NULL, '{"text":"ação","amount":1520.75}');
INSERT INTO public.items (id, key, queue_id, reference, status, line, turn, priority, deadline, postpone_until, attempt, retry_of, first_attempt, retries_used, postponements, claim, abandon_at, waiting_for, progress, review, agent, machine, created_at, started_at, ended_at, failure_type, failure_reason, failure_detail, output, analytics, specific_data) VALUES (7, '01a2ca78-8e0c-7b51-8937-b6acaad15a98', 1, 'loop', 'in_progress', NULL, 1729382256910270463, 'normal', NULL, NULL, 1, NULL, NULL, 0, 0, '7450e58156b1f3eee11a633de75161da', NULL, 'a timer, until 2026-12-31T06:00:28.723316Z; a timer, until 2026-12-31T06:00:28.723316Z', NULL, NULL, 'worker', 'vm-1', 1798693228044563, 1798693228680095, NULL, NULL, NULL, NULL, NULL, NULL, '{"text":"ação","amount":1520.75}');
INSERT INTO public.items (id, key, queue_id, reference, status, line, turn, priority, deadline, postpone_until, attempt, retry_of, first_attempt, retries_used, postponements, claim, abandon_at, waiting_for, progress, review, agent, machine, created_at, started_at, ended_at, failure_type, failure_reason, failure_detail, output, analytics, specific_data) VALUES (8, '01a2ca78-8e1b-7e6e-b281-b0acc7fdbc34', 1, 'successful', 'successful', NULL, 1729382256910270463, 'normal', NULL, NULL, 1, NULL, NULL, 0, 0, NULL, NULL, NULL, NULL, NULL, 'worker', 'vm-1', 1798693228062996, 1798693228723316, 1798693228770541, NULL, NULL, NULL, '{"carried":"before successful","payload":{"text":"ação","amount":1520.75}}', NULL, '{"text":"ação","amount":1520.75}');
INSERT INTO public.items (id, key, queue_id, reference, status, line, turn, priority, deadline, postpone_until, attempt, retry_of, first_attempt, retries_used, postponements, claim, abandon_at, waiting_for, progress, review, agent, machine, created_at, started_at, ended_at, failure_type, failure_reason, failure_detail, output, analytics, specific_data) VALUES (9, '01a2ca78-8e37-78aa-ab13-314b68cc7410', 1, 'failed', 'failed', NULL, 1729382256910270463, 'normal', NULL, NULL, 1, NULL, NULL, 0, 0, NULL, NULL, NULL, NULL, NULL, 'worker', 'vm-1', 1798693228091082, 1798693228770541, 1798693228820431, 'business', 'Blocked', '', NULL, NULL, '{"text":"ação","amount":1520.75}');
INSERT INTO public.items (id, key, queue_id, reference, status, line, turn, priority, deadline, postpone_until, attempt, retry_of, first_attempt, retries_used, postponements, claim, abandon_at, waiting_for, progress, review, agent, machine, created_at, started_at, ended_at, failure_type, failure_reason, failure_detail, output, analytics, specific_data) VALUES (10, '01a2ca78-8e4b-7869-95b5-4485b59a1a83', 1, 'retried', 'retried', NULL, 1729382256910270463, 'normal', NULL, NULL, 1, NULL, NULL, 0, 0, NULL, NULL, NULL, NULL, NULL, 'worker', 'vm-1', 1798693228107540, 1798693228820431, 1798693228858693, 'technical', 'Timed out', '', NULL, NULL, '{"text":"ação","amount":1520.75}');
INSERT INTO public.items (id, key, queue_id, reference, status, line, turn, priority, deadline, postpone_until, attempt, retry_of, first_attempt, retries_used, postponements, claim, abandon_at, waiting_for, progress, review, agent, machine, created_at, started_at, ended_at, failure_type, failure_reason, failure_detail, output, analytics, specific_data) VALUES (13, '01a2ca78-8e4b-7869-95b5-4485b59a1a83', 1, 'retried', 'new', 'postponed', 1729382256910270463, 'normal', NULL, 1798696828858693, 2, 10, 10, 1, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 1798693228858693, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{"text":"ação","amount":1520.75}');
INSERT INTO public.items (id, key, queue_id, reference, status, line, turn, priority, deadline, postpone_until, attempt, retry_of, first_attempt, retries_used, postponements, claim, abandon_at, waiting_for, progress, review, agent, machine, created_at, started_at, ended_at, failure_type, failure_reason, failure_detail, output, analytics, specific_data) VALUES (11, '01a2ca78-8e68-74af-a123-d0292d8f1681', 1, 'postponed', 'new', 'postponed', 1729382256910270463, 'normal', NULL, 1798696828945928, 1, NULL, NULL, 0, 1, NULL, NULL, NULL, NULL, NULL, 'worker', 'vm-1', 1798693228136051, 1798693228858693, NULL, NULL, NULL, NULL, NULL, NULL, '{"text":"ação","amount":1520.75}');
INSERT INTO public.items (id, key, queue_id, reference, status, line, turn, priority, deadline, postpone_until, attempt, retry_of, first_attempt, retries_used, postponements, claim, abandon_at, waiting_for, progress, review, agent, machine, created_at, started_at, ended_at, failure_type, failure_reason, failure_detail, output, analytics, specific_data) VALUES (14, '01a2ca78-923b-76fb-9674-f0288ad54c24', 1, 'abandoned', 'abandoned', NULL, 1729382256910270463, 'normal', NULL, NULL, 1, NULL, NULL, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 1798693229116809, NULL, 1798693229173359, NULL, NULL, NULL, NULL, NULL, '{}');
INSERT INTO public.items (id, key, queue_id, reference, status, line, turn, priority, deadline, postpone_until, attempt, retry_of, first_attempt, retries_used, postponements, claim, abandon_at, waiting_for, progress, review, agent, machine, created_at, started_at, ended_at, failure_type, failure_reason, failure_detail, output, analytics, specific_data) VALUES (15, '01a2ca78-924f-76d1-bae8-6d1f7e9919eb', 1, 'deleted', 'deleted', NULL, 1729382256910270463, 'normal', NULL, NULL, 1, NULL, NULL, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 1798693229136636, NULL, 1798693229173359, NULL, NULL, NULL, NULL, NULL, '{}');
INSERT INTO public.items (id, key, queue_id, reference, status, line, turn, priority, deadline, postpone_until, attempt, retry_of, first_attempt, retries_used, postponements, claim, abandon_at, waiting_for, progress, review, agent, machine, created_at, started_at, ended_at, failure_type, failure_reason, failure_detail, output, analytics, specific_data) VALUES (1, '01a2ca78-8d91-749f-8531-4dea581f4d16', 2, 'claimed', 'in_progress', NULL, 1729382256910270463, 'normal', NULL, NULL, 1, NULL, NULL, 0, 0, 'aba8347ba149af3d2f10948decc623a7', 1798779629173359, NULL, NULL, NULL, 'ana', 'vm-1', 1798693227926715, 1798693229173359, NULL, NULL, NULL, NULL, NULL, NULL, '{}');
INSERT INTO public.items (id, key, queue_id, reference, status, line, turn, priority, deadline, postpone_until, attempt, retry_of, first_attempt, retries_used, postponements, claim, abandon_at, waiting_for, progress, review, agent, machine, created_at, started_at, ended_at, failure_type, failure_reason, failure_detail, output, analytics, specific_data) VALUES (17, '01a2ca78-934e-7ce4-8b9a-6c2134829636', 1, 'new', 'new', 'ready', 1729382256910270463, 'normal', NULL, NULL, 1, NULL, NULL, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 1798693229392497, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{}');
INSERT INTO public.items (id, key, queue_id, reference, status, line, turn, priority, deadline, postpone_until, attempt, retry_of, first_attempt, retries_used, postponements, claim, abandon_at, waiting_for, progress, review, agent, machine, created_at, started_at, ended_at, failure_type, failure_reason, failure_detail, output, analytics, specific_data) VALUES (16, '01a2ca78-9332-75c3-afc7-5eff29b6fe06', 1, 'running', 'in_progress', NULL, 1729382256910270463, 'normal', NULL, NULL, 1, NULL, NULL, 0, 0, '444e0fcaae13942ef2b0a38e5094b24a', NULL, NULL, NULL, NULL, 'worker', 'vm-1', 1798693229363474, 1798693229554699, NULL, NULL, NULL, NULL, NULL, NULL, '{}');
INSERT INTO public.maestro_format (version_num) VALUES ('0001');
INSERT INTO public.messages (id, name, correlation, expires_at, payload) VALUES (1, 'early', NULL, 4909093229335504, '{"n":1}');
INSERT INTO public.queues (id, key, name, folded_name, origin, policy, schemas, has_performer, failure_streak, paused_at, paused_by, paused_reason, created_at) VALUES (1, '01a2ca78-8d54-7c19-9e6b-9eada9093769', 'work', 'work', 'project', '{"description":"","unique_reference":"always","order":"priority","max_retries":1,"retry_delay":"3600.000s","retry_abandoned":false,"postpone_for":"900.000s","max_postponements":100,"max_running":null,"abandon_after":"86400.000s","pause_after_failures":null,"slow_after":"3600.000s","retention":null,"sensitive":[]}', '{"payload":null,"output":null,"analytics":null}', true, 0, NULL, NULL, NULL, 1798693227862904);
INSERT INTO public.queues (id, key, name, folded_name, origin, policy, schemas, has_performer, failure_streak, paused_at, paused_by, paused_reason, created_at) VALUES (2, '01a2ca78-8d64-75ef-8bf7-26e4e826fd64', 'outside', 'outside', 'project', '{"description":"","unique_reference":"always","order":"priority","max_retries":0,"retry_delay":"30.000s","retry_abandoned":false,"postpone_for":"900.000s","max_postponements":100,"max_running":null,"abandon_after":"86400.000s","pause_after_failures":null,"slow_after":"3600.000s","retention":null,"sensitive":[]}', '{"payload":null,"output":null,"analytics":null}', false, 0, NULL, NULL, NULL, 1798693227862904);
INSERT INTO public.tokens (id, name, folded_name, digest, role, queue_ids, created_by, created_at, expires_at, revoked_at) VALUES (1, 'robot', 'robot', '0091629f9dd4ad2124ae2bb7e1ad3a9f4ef062e2711d1eb681d2eac959b596d3', 'robot', NULL, 'ana', 1798693229173359, NULL, NULL);
INSERT INTO public.waits (id, instance_id, request_id, deployment_id, queue_id, item_id, kind, element, description, due_at, message_name, correlation, awaited_item, created_at, details, answer) VALUES (1, '01a2ca78-8f63-79c6-865e-6e8ec758fa8d', '2', 2, 1, 2, 'timer', 'timer', 'a timer, until 2026-12-31T06:00:28.409404Z', 1798696828409404, NULL, NULL, NULL, 1798693228409404, NULL, NULL);
INSERT INTO public.waits (id, instance_id, request_id, deployment_id, queue_id, item_id, kind, element, description, due_at, message_name, correlation, awaited_item, created_at, details, answer) VALUES (2, '01a2ca78-8f9e-7890-b500-cca343f8dd2b', '2', 2, 1, 3, 'message', 'message', 'the message ''paid''', NULL, 'paid', NULL, NULL, 1798693228462952, NULL, NULL);
INSERT INTO public.waits (id, instance_id, request_id, deployment_id, queue_id, item_id, kind, element, description, due_at, message_name, correlation, awaited_item, created_at, details, answer) VALUES (3, '01a2ca78-8fc7-7513-b70b-12fa43e3ff08', '2', 2, 1, 4, 'task', 'person', 'a person: person', NULL, NULL, NULL, NULL, 1798693228502616, '{"title":"person","options":[],"inputs":{},"fields":{},"assignee":null,"priority":null}', NULL);
INSERT INTO public.waits (id, instance_id, request_id, deployment_id, queue_id, item_id, kind, element, description, due_at, message_name, correlation, awaited_item, created_at, details, answer) VALUES (4, '01a2ca78-8fe3-72d1-a745-8ac27e0f3873', '2', 2, 1, 5, 'item', 'child', 'item 12 of the queue ''outside''', NULL, NULL, NULL, 12, 1798693228534905, NULL, NULL);
INSERT INTO public.waits (id, instance_id, request_id, deployment_id, queue_id, item_id, kind, element, description, due_at, message_name, correlation, awaited_item, created_at, details, answer) VALUES (5, '01a2ca78-9041-76be-8c3e-2520c9ad2b2a', '3', 2, 1, 6, 'timer', 'backoff', 'a timer, until 2026-12-31T06:00:28.680095Z', 1798696828680095, NULL, NULL, NULL, 1798693228680095, NULL, NULL);
INSERT INTO public.waits (id, instance_id, request_id, deployment_id, queue_id, item_id, kind, element, description, due_at, message_name, correlation, awaited_item, created_at, details, answer) VALUES (6, '01a2ca78-90ab-74d2-86cb-ea7be0403cea', '2', 2, 1, 7, 'timer', 'nap', 'a timer, until 2026-12-31T06:00:28.723316Z', 1798696828723316, NULL, NULL, NULL, 1798693228723316, NULL, NULL);
INSERT INTO public.waits (id, instance_id, request_id, deployment_id, queue_id, item_id, kind, element, description, due_at, message_name, correlation, awaited_item, created_at, details, answer) VALUES (7, '01a2ca78-90ab-74d2-86cb-ea7be0403cea', '3', 2, 1, 7, 'timer', 'nap', 'a timer, until 2026-12-31T06:00:28.723316Z', 1798696828723316, NULL, NULL, NULL, 1798693228723316, NULL, NULL);
INSERT INTO public.workers (id, agent, machine, started_at, seen_at, expires_at, stopping, report) VALUES ('01a2ca78-936f-749b-acfa-86940781236c', 'worker', 'vm-1', 1798693229435514, 1798693229435514, 1798693259435514, false, '{"queues":{"work":1},"dispatchers":[],"deployments":[2],"steps":[]}');
SELECT pg_catalog.setval('public.comments_id_seq', 1, true);
SELECT pg_catalog.setval('public.deployments_id_seq', 2, true);
SELECT pg_catalog.setval('public.dispatch_rows_id_seq', 1, false);
SELECT pg_catalog.setval('public.dispatches_id_seq', 1, true);
SELECT pg_catalog.setval('public.events_id_seq', 46, true);
SELECT pg_catalog.setval('public.import_cursors_id_seq', 1, false);
SELECT pg_catalog.setval('public.items_id_seq', 17, true);
SELECT pg_catalog.setval('public.messages_id_seq', 1, true);
SELECT pg_catalog.setval('public.queues_id_seq', 2, true);
SELECT pg_catalog.setval('public.sample_retries_id_seq', 1, false);
SELECT pg_catalog.setval('public.tokens_id_seq', 1, true);
SELECT pg_catalog.setval('public.waits_id_seq', 7, true);
ALTER TABLE ONLY public.comments
    ADD CONSTRAINT comments_pk PRIMARY KEY (id);
ALTER TABLE ONLY public.deployments
    ADD CONSTRAINT deployments_pk PRIMARY KEY (id);
ALTER TABLE ONLY public.diagrams
    ADD CONSTRAINT diagrams_pk PRIMARY KEY (digest);
ALTER TABLE ONLY public.dispatch_rows
    ADD CONSTRAINT dispatch_rows_pk PRIMARY KEY (id);
ALTER TABLE ONLY public.dispatches
    ADD CONSTRAINT dispatches_pk PRIMARY KEY (id);
ALTER TABLE ONLY public.events
    ADD CONSTRAINT events_pk PRIMARY KEY (id);
ALTER TABLE ONLY public.held_references
    ADD CONSTRAINT held_references_pk PRIMARY KEY (queue_id, reference);
ALTER TABLE ONLY public.import_cursors
    ADD CONSTRAINT import_cursors_pk PRIMARY KEY (id);
ALTER TABLE ONLY public.instances
    ADD CONSTRAINT instances_pk PRIMARY KEY (id);
ALTER TABLE ONLY public.items
    ADD CONSTRAINT items_pk PRIMARY KEY (id);
ALTER TABLE ONLY public.maestro_format
    ADD CONSTRAINT maestro_format_pkc PRIMARY KEY (version_num);
ALTER TABLE ONLY public.messages
    ADD CONSTRAINT messages_pk PRIMARY KEY (id);
ALTER TABLE ONLY public.queues
    ADD CONSTRAINT queues_folded_name_uq UNIQUE (folded_name);
ALTER TABLE ONLY public.queues
    ADD CONSTRAINT queues_pk PRIMARY KEY (id);
ALTER TABLE ONLY public.receipts
    ADD CONSTRAINT receipts_pk PRIMARY KEY (token_id, key);
ALTER TABLE ONLY public.sample_retries
    ADD CONSTRAINT sample_retries_pk PRIMARY KEY (id);
ALTER TABLE ONLY public.sample_retry_items
    ADD CONSTRAINT sample_retry_items_pk PRIMARY KEY (sample_retry_id, "position");
ALTER TABLE ONLY public.schedules
    ADD CONSTRAINT schedules_pk PRIMARY KEY (dispatcher, rule);
ALTER TABLE ONLY public.sign_ins
    ADD CONSTRAINT sign_ins_pk PRIMARY KEY (digest);
ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT tokens_digest_uq UNIQUE (digest);
ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT tokens_pk PRIMARY KEY (id);
ALTER TABLE ONLY public.waits
    ADD CONSTRAINT waits_pk PRIMARY KEY (id);
ALTER TABLE ONLY public.workers
    ADD CONSTRAINT workers_pk PRIMARY KEY (id);
CREATE INDEX comments_by_item ON public.comments USING btree (item_id);
CREATE UNIQUE INDEX deployments_unique ON public.deployments USING btree (role, name, digest);
CREATE INDEX dispatch_rows_by_dispatch ON public.dispatch_rows USING btree (dispatch_id, first_row);
CREATE INDEX dispatches_by_cursor ON public.dispatches USING btree (cursor_id) WHERE (cursor_id IS NOT NULL);
CREATE INDEX dispatches_by_dispatcher ON public.dispatches USING btree (dispatcher, id);
CREATE INDEX dispatches_by_queue ON public.dispatches USING btree (queue_id, id);
CREATE INDEX dispatches_open ON public.dispatches USING btree (dispatcher) WHERE (ended_at IS NULL);
CREATE INDEX events_by_item ON public.events USING btree (item_id);
CREATE INDEX events_without_item ON public.events USING btree (instance_id) WHERE (item_id IS NULL);
CREATE UNIQUE INDEX import_cursors_unique ON public.import_cursors USING btree (fingerprint);
CREATE INDEX instances_by_dispatch ON public.instances USING btree (dispatch_id) WHERE (dispatch_id IS NOT NULL);
CREATE INDEX instances_by_item ON public.instances USING btree (item_id);
CREATE INDEX instances_ready ON public.instances USING btree (deployment_id, id) WHERE (status = 'ready'::text);
CREATE INDEX instances_running ON public.instances USING btree (queue_id, worker_id) WHERE (worker_id IS NOT NULL);
CREATE INDEX instances_waiting ON public.instances USING btree (deployment_id) WHERE (status = 'waiting'::text);
CREATE INDEX items_attempts ON public.items USING btree (first_attempt) WHERE (first_attempt IS NOT NULL);
CREATE INDEX items_by_reference ON public.items USING btree (reference);
CREATE INDEX items_by_status ON public.items USING btree (queue_id, status, id);
CREATE INDEX items_ended ON public.items USING btree (queue_id, ended_at) WHERE (ended_at IS NOT NULL);
CREATE INDEX items_held_outside ON public.items USING btree (queue_id, abandon_at) WHERE (abandon_at IS NOT NULL);
CREATE UNIQUE INDEX items_one_retry_each ON public.items USING btree (retry_of) WHERE (retry_of IS NOT NULL);
CREATE INDEX items_postponed ON public.items USING btree (queue_id, postpone_until) WHERE (line = 'postponed'::text);
CREATE INDEX items_postponed_deadlines ON public.items USING btree (queue_id, deadline) WHERE ((line = 'postponed'::text) AND (deadline IS NOT NULL));
CREATE INDEX items_ready ON public.items USING btree (queue_id, turn, id) WHERE (line = 'ready'::text);
CREATE INDEX items_unsuccessful ON public.items USING btree (queue_id, ended_at, failure_type, status) WHERE ((ended_at IS NOT NULL) AND (status <> 'successful'::text));
CREATE INDEX messages_by_expiry ON public.messages USING btree (expires_at);
CREATE INDEX messages_by_name ON public.messages USING btree (name, correlation);
CREATE INDEX receipts_by_expiry ON public.receipts USING btree (expires_at);
CREATE INDEX sample_retry_items_by_chain ON public.sample_retry_items USING btree (first_attempt);
CREATE INDEX sample_retry_items_by_state ON public.sample_retry_items USING btree (sample_retry_id, state, "position");
CREATE UNIQUE INDEX tokens_one_per_name ON public.tokens USING btree (folded_name) WHERE (revoked_at IS NULL);
CREATE INDEX waits_due ON public.waits USING btree (deployment_id, due_at) WHERE (due_at IS NOT NULL);
CREATE INDEX waits_for_item ON public.waits USING btree (awaited_item) WHERE (awaited_item IS NOT NULL);
CREATE INDEX waits_for_message ON public.waits USING btree (message_name, correlation) WHERE (message_name IS NOT NULL);
CREATE INDEX waits_for_person ON public.waits USING btree (id) WHERE (kind = 'task'::text);
CREATE UNIQUE INDEX waits_unique ON public.waits USING btree (instance_id, request_id);
