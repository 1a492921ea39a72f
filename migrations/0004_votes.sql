-- Everything derived from reports moves to typed columns. The server fills the new tables when it
-- next starts, because `derivation` no longer names its rules.

-- The feed entries of the first release, which keep their ids and times. Nothing is added here.
CREATE TABLE announcements (
    card        text COLLATE "C" NOT NULL,
    platform    text COLLATE "C" NOT NULL,
    series      text COLLATE "C" NOT NULL,
    from_driver text COLLATE "C" NOT NULL,
    to_driver   text COLLATE "C" NOT NULL,
    verdict     text COLLATE "C" NOT NULL,
    noticed_at  timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (card, platform, series, from_driver, to_driver, verdict)
);
-- A step reads '0550.0054.0014 545.29.06 slower': the later driver is padded so that it sorts.
INSERT INTO announcements
SELECT card, platform, series, split_part(step, ' ', 2),
       CASE WHEN part[3] = 0 AND part[2] < 10 THEN array_to_string(part, '.')
            ELSE concat_ws('.', part[1], to_char(part[2], 'FM9900'), to_char(part[3], 'FM9900')) END,
       split_part(step, ' ', 3), noticed_at
FROM stories, LATERAL (SELECT string_to_array(split_part(step, ' ', 1), '.')::integer[]) AS later (part)
WHERE p_value IS NOT NULL;

-- Every event that the analysis has found, so that its link and its feed entries stay the same
-- while further reports move its figures. The two drivers are where it was last placed.
CREATE TABLE events (
    id           bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    platform     text NOT NULL,
    kind         text NOT NULL,
    last_before  text NOT NULL,
    first_after  text NOT NULL,
    confirmed_at timestamptz,
    fixed_at     timestamptz
);

DO $$ BEGIN
    -- An unfinished reindex kept a second set of tables here.
    EXECUTE format('DROP SCHEMA IF EXISTS %I CASCADE', current_schema() || '_rebuild');
END $$;
DROP FUNCTION queue_recount, create_summary_tables, begin_rebuild, finish_rebuild CASCADE;
DROP TABLE pending, ballots, cells, blocks, names, stale_histories, histories, stories, derivation;
ALTER TABLE reports DROP setup, DROP entry;
CREATE INDEX reports_by_contributor ON reports (contributor, seq);

-- `network` is a keyed hash of the sender's /24 or /48. `names` is derived: the keys of the
-- report's card, driver and system. An operator can hide reports by either.
ALTER TABLE reports ADD network bigint, ADD names text[];
CREATE TABLE network_secret (secret bytea NOT NULL);
INSERT INTO network_secret VALUES (uuid_send(gen_random_uuid()) || uuid_send(gen_random_uuid()));

ALTER TABLE decisions ADD network bigint, ADD name text, DROP CONSTRAINT decisions_check,
    ADD CHECK (num_nonnulls(report, contributor, agent, received, network, name) = 1);
CREATE INDEX decisions_by_network ON decisions (network);
CREATE INDEX decisions_by_name ON decisions (name);

DROP FUNCTION hiding_decision;
CREATE FUNCTION hiding_decision(bytea, bytea, text, timestamptz, bigint, text[]) RETURNS bigint
LANGUAGE plpgsql STABLE SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    RETURN (SELECT CASE WHEN max(number) = max(number) FILTER (WHERE hides) THEN max(number) END
            FROM decisions
            WHERE report = $1 OR contributor = $2 OR agent = $3 OR received @> $4 OR network = $5 OR name = ANY($6));
END $$;

CREATE OR REPLACE FUNCTION admit_report() RETURNS trigger
LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan SET enable_seqscan = off AS $$
BEGIN
    IF EXISTS (SELECT FROM deletions WHERE id = NEW.id) THEN
        -- A copy that waited for the deletion's lock on the row gets this far.
        IF TG_WHEN = 'AFTER' THEN DELETE FROM reports WHERE id = NEW.id; END IF;
        RETURN NULL;
    END IF;
    IF TG_WHEN = 'BEFORE' THEN
        NEW.hidden_by := hiding_decision(NEW.id, NEW.contributor, NEW.agent, NEW.received_at, NEW.network, NEW.names);
    END IF;
    RETURN NEW;
END $$;

-- Who first sent each set of timings. A row outlives its report, so that copies of a deleted report
-- never count. `owner` is a hash of the timings' hash and the key, and so does not tell the key.
CREATE TABLE first_senders (
    samples bytea PRIMARY KEY,
    owner   bytea NOT NULL,
    seq     bigint NOT NULL
);
CREATE FUNCTION is_copy(samples bytea, contributor bytea) RETURNS boolean
LANGUAGE plpgsql STABLE SET plan_cache_mode = force_generic_plan SET enable_seqscan = off AS $$
BEGIN
    RETURN EXISTS (SELECT FROM first_senders AS first WHERE first.samples = $1 AND owner <> sha256($1 || $2));
END $$;

-- The columns that runs and votes share: a key in each dimension, how the report spelt its card
-- and its system, and why CUDA did not start. A key is NULL where the report does not tell it.
CREATE TABLE setup_columns (
    card           text COLLATE "C",
    driver         text COLLATE "C",
    os             text COLLATE "C",
    platform       text COLLATE "C",
    generation     text COLLATE "C",
    branch         text COLLATE "C",
    persistence    text COLLATE "C",
    held           text COLLATE "C",
    gpu_count      text COLLATE "C",
    virtualisation text COLLATE "C",
    driver_model   text COLLATE "C",
    month          text COLLATE "C",
    standing       text COLLATE "C" NOT NULL,
    card_label     text NOT NULL,
    card_search    text NOT NULL,
    card_detail    text NOT NULL,
    os_label       text NOT NULL,
    failed         boolean NOT NULL,
    cuda_error     integer,
    nvml_error     integer,
    cause          text,
    -- The diagnosis proves the cause, and it is the machine's.
    machine_fault  boolean NOT NULL
);

-- What comparisons need of each report. The four arrays have an element for each series.
CREATE TABLE runs (
    seq         bigint PRIMARY KEY REFERENCES reports (seq) ON DELETE CASCADE ON UPDATE CASCADE,
    LIKE setup_columns,
    -- Unix seconds, by the contributor's clock.
    measured_at bigint NOT NULL,
    counted     boolean NOT NULL,
    notes       text[] NOT NULL,
    -- The facts by which one key's runs are compared, as an object of texts.
    facts       json NOT NULL,
    -- A hash of the timings, by which copies are found.
    samples     bytea,
    series      text[] NOT NULL,
    libraries   text[] NOT NULL,
    medians_ns  bigint[] NOT NULL,
    errors      text[] NOT NULL
) WITH (toast_tuple_target = 8000);

CREATE INDEX runs_by_driver ON runs (driver, seq);

-- Each contributor's votes, by set-up. The four arrays have an element for each series.
CREATE TABLE votes (
    contributor bytea NOT NULL,
    -- That of the contributor's latest upload.
    network     bigint,
    LIKE setup_columns,
    library     text COLLATE "C",
    -- The months of `since` that the row answers for, each as year * 12 + month. The row that starts
    -- at 0 has all the runs. Any others of its set-up have those from `last_since` on.
    first_since integer NOT NULL,
    last_since  integer NOT NULL,
    series      text[] NOT NULL,
    medians_ns  bigint[] NOT NULL,
    reports     integer[] NOT NULL,
    errors      text[] NOT NULL
) WITH (toast_tuple_target = 8000);
CREATE INDEX votes_by_contributor ON votes (contributor);
DROP TABLE setup_columns;

CREATE VIEW vote_values AS
SELECT contributor, network, card, driver, os, platform, generation, branch, persistence, held, gpu_count,
       virtualisation, driver_model, library, month, standing, cause, machine_fault,
       value.series, value.median_ns, value.reports, value.error
FROM votes, unnest(series, medians_ns, reports, errors) AS value (series, median_ns, reports, error)
WHERE first_since = 0;
COMMENT ON VIEW vote_values IS
    'A row for each vote and series. The site takes the median of each contributor first, and then quartiles.';

-- Contributors whose votes must be made again. It has no unique key, so that an upload never
-- waits for the worker.
CREATE TABLE recount_queue (
    number      bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    contributor bytea NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000);
CREATE INDEX recount_queue_by_contributor ON recount_queue (contributor);

CREATE FUNCTION queue_recount() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO recount_queue (contributor) VALUES (coalesce(NEW.contributor, OLD.contributor));
    RETURN NULL;
END $$;
CREATE TRIGGER queue_recount AFTER INSERT OR DELETE OR UPDATE OF hidden_by ON reports
    FOR EACH ROW EXECUTE FUNCTION queue_recount();

-- The contributors whose votes were made again in the last few minutes, which servers follow to
-- keep their memory current. Writers take a lock, so rows are committed in the order of `number`.
CREATE TABLE vote_changes (
    number       bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    made_at      timestamptz NOT NULL DEFAULT clock_timestamp(),
    contributors bytea[] NOT NULL
);
INSERT INTO vote_changes (contributors) VALUES ('{}');

-- One row.
CREATE TABLE derivation (
    -- The rules that runs and votes were made by. A server with other rules reindexes.
    rules            text NOT NULL,
    -- The rules of an unfinished reindex, and the last report that it has been through.
    reindexing       text,
    last_contributor bytea NOT NULL DEFAULT '',
    last_seq         bigint NOT NULL DEFAULT 0
);
INSERT INTO derivation (rules) VALUES ('');
