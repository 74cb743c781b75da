/**
 * The lines of a queue on Postgres, in BullMQ's schema. It follows the script for Redis step by step.
 * An entry with no position holds a place. A job whose turn has come waits with a very low `seq`.
 */
export const LINES_SQL = `
SELECT pg_advisory_xact_lock(hashtext('scheduling:install:' || current_schema()));
CREATE SEQUENCE IF NOT EXISTS scheduling_arrival;
CREATE TABLE IF NOT EXISTS scheduling_queue (
  queue text PRIMARY KEY, fence bigint NOT NULL DEFAULT 0, was_woken boolean NOT NULL DEFAULT false,
  policies text, swept_at bigint NOT NULL DEFAULT 0, swept_to text NOT NULL DEFAULT '');
-- No column has a collation of its own. It would pass to all arguments of a function, and rule out their indexes.
CREATE TABLE IF NOT EXISTS scheduling_line (
  queue text, name text, size integer, length integer NOT NULL DEFAULT 0, last_group text,
  paused boolean NOT NULL DEFAULT false, failing text, closed text, closed_until bigint, opens_at bigint,
  rank numeric, rank_until bigint, PRIMARY KEY (queue, name));
CREATE INDEX IF NOT EXISTS scheduling_line_opens ON scheduling_line (queue, opens_at) WHERE opens_at IS NOT NULL;
CREATE INDEX IF NOT EXISTS scheduling_line_length ON scheduling_line (queue, length, name COLLATE "C") WHERE length > 0 OR paused;
CREATE TABLE IF NOT EXISTS scheduling_entry (
  queue text, line text, job_id text, added_at bigint NOT NULL, position numeric, PRIMARY KEY (job_id, queue, line));
-- Only one index fits each look-up. Given a choice, a planner with old statistics scans the whole line.
CREATE INDEX IF NOT EXISTS scheduling_entry_waiting ON scheduling_entry (queue, line, position) WHERE position IS NOT NULL;
CREATE INDEX IF NOT EXISTS scheduling_entry_holding ON scheduling_entry (queue, line) WHERE position IS NULL;
CREATE TABLE IF NOT EXISTS scheduling_link (
  queue text, line text, later text, PRIMARY KEY (queue, line, later),
  FOREIGN KEY (queue, line) REFERENCES scheduling_line ON DELETE CASCADE);
CREATE INDEX IF NOT EXISTS scheduling_link_later ON scheduling_link (later, queue, line);

-- A worker's label names its job, since options get copied to other jobs.
CREATE OR REPLACE FUNCTION scheduling_label(j job) RETURNS text LANGUAGE sql IMMUTABLE AS $$
  SELECT coalesce(j.opts -> 'lines' ->> (j.added_at_ms::text || ':' || j.id), j.opts -> 'scheduling' ->> 'lines', '') $$;

CREATE OR REPLACE FUNCTION scheduling_places(label text) RETURNS TABLE (kind text, name text, number bigint)
LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE items text[] := (string_to_array(label, ' '))[2:];
BEGIN
  FOR n IN 1 .. coalesce(cardinality(items), 0) LOOP
    IF left(items[n], 1) <> 'o' AND n < cardinality(items) THEN
      kind := 'group'; number := 1;
      name := ltrim(regexp_replace(' ' || array_to_string(items[n:], ' '), ' [a-z][0-9]+:', ' ', 'g'));
      RETURN NEXT;
    END IF;
    kind := left(items[n], 1); number := substr(split_part(items[n], ':', 1), 2);
    name := substr(items[n], strpos(items[n], ':') + 1);
    RETURN NEXT;
  END LOOP;
END $$;

CREATE OR REPLACE FUNCTION scheduling_job(q text, job_id text, added_at bigint DEFAULT NULL) RETURNS job
LANGUAGE plpgsql AS $$ BEGIN
  RETURN (SELECT j FROM job j WHERE queue = q AND id = job_id AND added_at_ms = coalesce(added_at, added_at_ms) AND finished_at_ms IS NULL);
END $$;

CREATE OR REPLACE FUNCTION scheduling_is_empty(q text, l text) RETURNS boolean LANGUAGE plpgsql AS $$ BEGIN
  RETURN NOT EXISTS (SELECT FROM scheduling_entry WHERE queue = q AND line = l AND position IS NULL)
    AND NOT EXISTS (SELECT FROM scheduling_entry WHERE queue = q AND line = l AND position IS NOT NULL);
END $$;

-- Marks a line for the next advance, which also deletes it if it is idle.
CREATE OR REPLACE FUNCTION scheduling_touch(q text, l text) RETURNS void LANGUAGE plpgsql AS $$ BEGIN
  UPDATE scheduling_line SET opens_at = 0 WHERE queue = q AND name = l AND opens_at IS NULL;
END $$;

CREATE OR REPLACE FUNCTION scheduling_count(q text, l text, change integer) RETURNS void LANGUAGE plpgsql AS $$ BEGIN
  INSERT INTO scheduling_line AS s (queue, name, length, last_group) VALUES (q, split_part(l, ' ', 1), change, l)
  ON CONFLICT (queue, name) DO UPDATE SET length = s.length + change, last_group = CASE WHEN l = s.name THEN s.last_group ELSE l END;
END $$;

-- Takes a job out of a line, whether it holds a place or waits.
CREATE OR REPLACE FUNCTION scheduling_drop(q text, l text, id text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE was_waiting boolean;
BEGIN
  DELETE FROM scheduling_entry WHERE queue = q AND line = l AND job_id = id RETURNING position IS NOT NULL INTO was_waiting;
  IF was_waiting THEN PERFORM scheduling_count(q, l, -1); END IF;
  IF was_waiting IS NOT NULL THEN PERFORM scheduling_touch(q, l); END IF;
END $$;

-- Lists a line under those that its first job has yet to pass, so that a customer's id finds an endpoint.
CREATE OR REPLACE FUNCTION scheduling_relink(j job, l text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE rest text := split_part(scheduling_label(j), ':' || l || ' ', 2); names text[];
BEGIN
  IF rest = '' THEN RETURN; END IF;
  names := ARRAY(SELECT substr(item, strpos(item, ':') + 1) FROM unnest(string_to_array(rest, ' ')) item);
  DELETE FROM scheduling_link WHERE queue = j.queue AND line = l AND later <> ALL (names);
  INSERT INTO scheduling_link SELECT queue, name, unnest(names) FROM scheduling_line WHERE queue = j.queue AND name = l ON CONFLICT DO NOTHING;
END $$;

-- Gives a job a place, or has it wait at the front or the back. One that waits keeps its position.
CREATE OR REPLACE FUNCTION scheduling_join(j job, l text, kind text, spot text) RETURNS void LANGUAGE plpgsql AS $$ BEGIN
  INSERT INTO scheduling_entry VALUES (j.queue, l, j.id, j.added_at_ms, CASE WHEN spot <> 'place' THEN
    CASE WHEN kind = 'o' THEN 0 ELSE j.priority * 1e20 END + CASE WHEN spot = 'front' THEN j.added_at_ms - 1e19 ELSE nextval('scheduling_arrival') END END)
  ON CONFLICT DO NOTHING;
  IF NOT FOUND OR spot = 'place' THEN RETURN; END IF;
  PERFORM scheduling_count(j.queue, l, 1);
  PERFORM scheduling_relink(j, l) FROM scheduling_line WHERE queue = j.queue AND name = l AND (length = 1 OR spot = 'front');
END $$;

CREATE OR REPLACE FUNCTION scheduling_due_at(j job, now_ms bigint) RETURNS bigint LANGUAGE sql IMMUTABLE AS $$
  SELECT nullif(greatest(j.added_at_ms + nullif(substring(scheduling_label(j) FROM ' o([0-9]+):')::bigint, 0), now_ms), now_ms) $$;

-- Gives a job all of its places, or has it wait in the first line that has none for it.
CREATE OR REPLACE FUNCTION scheduling_claim(j job, turn_in text, now_ms bigint) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE p record; l scheduling_line; held integer; holds text[] := '{}'; kept text[] := '{}'; e scheduling_entry; has_all boolean;
BEGIN
  FOR p IN SELECT * FROM scheduling_places(scheduling_label(j)) LOOP
    SELECT * INTO e FROM scheduling_entry WHERE queue = j.queue AND line = p.name AND job_id = j.id;
    IF e.added_at <> j.added_at_ms THEN PERFORM scheduling_drop(j.queue, p.name, j.id);
    ELSIF e.position IS NOT NULL THEN RETURN false;
    ELSIF FOUND THEN holds := holds || p.name; END IF;
    has_all := p.name = ANY (holds);
  END LOOP;
  FOR p IN SELECT * FROM scheduling_places(scheduling_label(j)) WHERE NOT (has_all AND kind = 'group') LOOP
    SELECT * INTO l FROM scheduling_line WHERE queue = j.queue AND name = p.name;
    IF l.size IS NULL THEN
      INSERT INTO scheduling_line (queue, name, size) VALUES (j.queue, p.name, CASE WHEN p.kind = 'n' THEN p.number ELSE 1 END)
      ON CONFLICT (queue, name) DO UPDATE SET size = excluded.size RETURNING * INTO l;
    END IF;
    SELECT count(*) INTO held FROM scheduling_entry WHERE queue = j.queue AND line = p.name AND position IS NULL AND job_id <> j.id;
    IF l.paused OR l.closed IS NOT NULL OR held >= l.size OR p.name <> ALL (holds || turn_in)
      AND EXISTS (SELECT FROM scheduling_entry WHERE queue = j.queue AND line = p.name AND position IS NOT NULL) THEN
      PERFORM scheduling_drop(j.queue, name, j.id) FROM unnest(holds) name WHERE name <> ALL (kept);
      PERFORM scheduling_join(j, p.name, p.kind, CASE WHEN j.processed_at_ms IS NOT NULL OR p.name = ANY (holds) THEN 'front' ELSE 'back' END);
      RETURN false;
    END IF;
    IF p.kind IN ('o', 'group') THEN PERFORM scheduling_join(j, p.name, p.kind, 'place'); kept := kept || p.name; END IF;
    IF p.kind = 'o' AND scheduling_due_at(j, now_ms) IS NOT NULL THEN RETURN true; END IF;
  END LOOP;
  PERFORM CASE WHEN kind = 'group' THEN scheduling_drop(j.queue, name, j.id) ELSE scheduling_join(j, name, kind, 'place') END
  FROM scheduling_places(scheduling_label(j)) WHERE kind <> 'o';
  RETURN true;
END $$;

CREATE OR REPLACE FUNCTION scheduling_wake(j job) RETURNS void LANGUAGE plpgsql AS $$ BEGIN
  UPDATE job SET state = 'waiting', process_at_ms = NULL, seq = nextval('scheduling_arrival') - 8e18::bigint
  WHERE queue = j.queue AND id = j.id AND state IN ('waiting', 'delayed');
  PERFORM pg_notify('bullmq_jobs', j.queue);
END $$;

CREATE OR REPLACE FUNCTION scheduling_park(j job, request jsonb) RETURNS void LANGUAGE plpgsql AS $$ BEGIN
  UPDATE job SET state = 'delayed', delay_ms = 0, process_at_ms = (request ->> 'parkUntil')::bigint, seq = abs(seq)
  WHERE queue = j.queue AND id = j.id;
END $$;

-- Opens the lines that are due or touched, and wakes their jobs. Returns whether it stopped short.
CREATE OR REPLACE FUNCTION scheduling_advance(q text, request jsonb) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE l scheduling_line; e scheduling_entry; j job; kind text; clock bigint := request ->> 'clock';
BEGIN
  FOR turn IN 1 .. 200 LOOP
    SELECT * INTO l FROM scheduling_line WHERE queue = q AND opens_at <= clock ORDER BY opens_at LIMIT 1;
    IF NOT FOUND THEN RETURN false; END IF;
    IF l.closed IS NOT NULL THEN UPDATE scheduling_line SET closed = NULL, closed_until = NULL WHERE queue = q AND name = l.name; END IF;
    SELECT * INTO e FROM scheduling_entry WHERE queue = q AND line = l.name AND position IS NOT NULL ORDER BY position LIMIT 1;
    IF FOUND AND NOT l.paused AND coalesce(l.size, 1) > (SELECT count(*) FROM scheduling_entry WHERE queue = q AND line = l.name AND position IS NULL) THEN
      PERFORM scheduling_drop(q, l.name, e.job_id);
      j := scheduling_job(q, e.job_id, e.added_at);
      SELECT p.kind INTO kind FROM scheduling_places(scheduling_label(j)) p WHERE name = l.name;
      IF kind = 'o' AND j.delay_ms > 0 THEN PERFORM scheduling_join(j, l.name, kind, 'place');
      ELSIF kind IS NOT NULL AND j.delay_ms <= 0 AND scheduling_claim(j, l.name, (request ->> 'now')::bigint) THEN PERFORM scheduling_wake(j); END IF;
    ELSE
      DELETE FROM scheduling_line WHERE queue = q AND name = l.name AND length = 0 AND NOT paused
        AND coalesce(rank_until, 0) < (request ->> 'now')::bigint AND scheduling_is_empty(q, l.name);
      UPDATE scheduling_line SET opens_at = NULL WHERE queue = q AND name = l.name;
    END IF;
  END LOOP;
  RETURN true;
END $$;

-- Drops an entry that its job no longer has a right to. Returns the pause that this begins, if any.
CREATE OR REPLACE FUNCTION scheduling_review(e scheduling_entry) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE j job := scheduling_job(e.queue, e.job_id, e.added_at); l scheduling_line;
  kind text := (SELECT p.kind FROM scheduling_places(scheduling_label(j)) p WHERE name = e.line);
BEGIN
  IF j.state = 'active' OR e.position IS NOT NULL AND kind IS NOT NULL THEN RETURN '[]'; END IF;
  SELECT * INTO l FROM scheduling_line WHERE queue = e.queue AND name = e.line;
  IF l.failing = e.job_id THEN
    UPDATE scheduling_line SET paused = paused OR j.id IS NULL, failing = CASE WHEN j.id IS NULL THEN failing END WHERE queue = e.queue AND name = e.line;
    IF j.id IS NULL THEN RETURN CASE WHEN l.paused THEN '[]' ELSE jsonb_build_array(jsonb_build_object('name', e.line, 'jobId', e.job_id)) END; END IF;
  END IF;
  IF kind IS NULL OR j.state = 'waiting-children'
    OR NOT (CASE kind WHEN 'o' THEN true WHEN 'group' THEN j.delay_ms = 0 ELSE j.state = 'waiting' AND j.seq < -7e18 END) THEN
    PERFORM scheduling_drop(e.queue, e.line, e.job_id);
  ELSIF kind = 'o' THEN PERFORM scheduling_relink(j, e.line);
  END IF;
  RETURN '[]';
END $$;

CREATE OR REPLACE FUNCTION scheduling_tidy(q text, l text) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE e scheduling_entry; paused jsonb := '[]';
BEGIN
  FOR e IN SELECT * FROM scheduling_entry WHERE queue = q AND line = l AND position IS NULL LOOP paused := paused || scheduling_review(e); END LOOP;
  FOR e IN SELECT * FROM scheduling_entry WHERE queue = q AND line = l AND position IS NOT NULL ORDER BY position LIMIT 200 LOOP
    PERFORM scheduling_review(e);
    EXIT WHEN EXISTS (SELECT FROM scheduling_entry WHERE queue = q AND line = l AND job_id = e.job_id);
  END LOOP;
  IF scheduling_is_empty(q, l) THEN
    PERFORM scheduling_touch(q, l) FROM scheduling_line s WHERE queue = q AND name = l AND NOT s.paused AND coalesce(rank_until, 0) < extract(epoch FROM now()) * 1000;
  END IF;
  RETURN paused;
END $$;

CREATE OR REPLACE FUNCTION scheduling_enrol(j job, spot text) RETURNS void LANGUAGE plpgsql AS $$ BEGIN
  PERFORM scheduling_join(j, name, kind, spot), scheduling_touch(j.queue, name)
  FROM scheduling_places(scheduling_label(j)) WHERE kind = 'o' AND j.state <> 'waiting-children';
END $$;

CREATE OR REPLACE FUNCTION scheduling_step(q text, step jsonb, request jsonb, OUT result jsonb, OUT pauses jsonb) LANGUAGE plpgsql AS $$
DECLARE l text := step ->> 'name'; now_ms bigint := request ->> 'now'; e scheduling_entry; state scheduling_queue; names text[];
  j job := scheduling_job(q, step ->> 'id', (step ->> 'timestamp')::bigint); is_ours boolean := j.state = 'active' AND j.lock_token = step ->> 'token';
BEGIN
  result := 'false'; pauses := '[]';
  IF step ->> 'kind' IN ('set', 'pause') THEN INSERT INTO scheduling_line (queue, name) VALUES (q, l) ON CONFLICT DO NOTHING; END IF;
  CASE step ->> 'kind'
  WHEN 'label' THEN
    UPDATE job SET opts = opts || jsonb_build_object('lines', jsonb_build_object(added_at_ms || ':' || id, step -> 'label')) WHERE queue = q AND id = j.id;
  WHEN 'review' THEN
    FOR e IN SELECT s.* FROM scheduling_places(step ->> 'label') p, LATERAL (SELECT * FROM scheduling_entry WHERE queue = q AND line = p.name AND job_id = step ->> 'id' LIMIT 1) s LOOP
      pauses := pauses || scheduling_review(e);
    END LOOP;
    j := scheduling_job(q, step ->> 'parentId');
    IF j.processed_at_ms IS NOT NULL THEN PERFORM scheduling_enrol(j, 'front'); END IF;
  WHEN 'leave' THEN PERFORM scheduling_drop(q, l, j.id) WHERE is_ours;
  WHEN 'fail' THEN UPDATE scheduling_line SET failing = j.id WHERE queue = q AND name = l AND is_ours;
    PERFORM scheduling_relink(j, l) WHERE is_ours;
  WHEN 'putBack' THEN
    IF is_ours IS NOT TRUE THEN RETURN; END IF;
    UPDATE job SET lock_token = NULL, locked_until_ms = NULL, attempts_started = attempts_started - 1 WHERE queue = q AND id = j.id;
    PERFORM scheduling_park(j, request);
    IF (step -> 'isLast')::boolean THEN
      j.processed_at_ms := NULL;
      PERFORM scheduling_drop(q, name, j.id) FROM scheduling_places(scheduling_label(j)) WHERE kind <> 'o';
    END IF;
    IF scheduling_claim(j, '', now_ms) THEN PERFORM scheduling_wake(j); END IF;
  WHEN 'set' THEN
    UPDATE scheduling_line SET size = coalesce((step -> 'size')::integer, size), closed = step ->> 'closed',
      closed_until = (step -> 'closedUntil')::bigint, opens_at = coalesce((step -> 'opensAt')::bigint, 0) WHERE queue = q AND name = l;
  WHEN 'pause' THEN
    UPDATE scheduling_line SET paused = NOT paused, failing = CASE WHEN NOT paused THEN failing END
    WHERE queue = q AND name = l AND paused <> (step -> 'isPaused')::boolean;
    result := to_jsonb(FOUND); pauses := scheduling_tidy(q, l);
    PERFORM scheduling_touch(q, l);
  WHEN 'seize' THEN
    UPDATE job SET state = 'active', lock_token = step ->> 'token', locked_until_ms = now_ms + (step -> 'lockMs')::bigint
    WHERE queue = q AND id = j.id AND job.state IN ('waiting', 'delayed');
    result := to_jsonb(FOUND);
  WHEN 'enrol' THEN PERFORM scheduling_enrol(j, 'back');
  WHEN 'adopt' THEN
    UPDATE job SET processed_at_ms = NULL WHERE queue = q AND id = j.id AND job.state = 'delayed' AND delay_ms = (step -> 'delay')::bigint RETURNING * INTO j;
    IF NOT FOUND THEN RETURN; END IF;
    PERFORM scheduling_park(j, request);
    IF scheduling_claim(j, '', now_ms) THEN PERFORM scheduling_wake(j); END IF;
  WHEN 'sweep' THEN
    SELECT * INTO state FROM scheduling_queue WHERE queue = q;
    now_ms := extract(epoch FROM clock_timestamp()) * 1000;
    result := to_jsonb(state.swept_to <> '');
    IF now_ms - state.swept_at BETWEEN -60000 AND (step -> 'restMs')::bigint - 1 THEN RETURN; END IF;
    names := ARRAY(SELECT name FROM scheduling_line WHERE queue = q AND name > state.swept_to ORDER BY name LIMIT 200);
    FOREACH l IN ARRAY names LOOP pauses := pauses || scheduling_tidy(q, l); END LOOP;
    -- A long pass leaves the queue's lock to the fetches for four fifths of the time.
    IF names[200] IS NOT NULL THEN now_ms := now_ms + 5 * (extract(epoch FROM clock_timestamp()) * 1000 - now_ms); END IF;
    UPDATE scheduling_queue SET policies = step ->> 'policies', swept_at = now_ms, swept_to = coalesce(names[200], '') WHERE queue = q;
    result := to_jsonb(names[200] IS NOT NULL);
  WHEN 'read' THEN
    SELECT jsonb_strip_nulls(jsonb_build_object('name', l, 'length', coalesce(length, 0), 'isPaused', paused IS TRUE,
      'failedId', CASE WHEN paused THEN failing END, 'closed', closed, 'closedUntil', closed_until,
      'holders', (SELECT jsonb_agg(jsonb_build_object('id', job_id, 'isRunning', h.state IS NOT DISTINCT FROM 'active', 'dueAt', CASE WHEN h.state = 'delayed' AND h.delay_ms > 0 THEN h.process_at_ms END))
        FROM scheduling_entry s, scheduling_job(q, s.job_id) h WHERE s.queue = q AND line = l AND position IS NULL),
      'nextId', coalesce((SELECT job_id FROM scheduling_entry WHERE queue = q AND line = l AND position IS NOT NULL ORDER BY position LIMIT 1),
        (SELECT job_id FROM scheduling_entry WHERE queue = q AND line = last_group AND position IS NULL AND length > 0 LIMIT 1))))
    INTO result FROM (SELECT) one LEFT JOIN scheduling_line ON queue = q AND name = l;
  WHEN 'list' THEN
    SELECT jsonb_strip_nulls(jsonb_build_object('names', jsonb_agg(name))) INTO result FROM (
      SELECT name FROM scheduling_line WHERE queue = q AND (length > 0 OR paused) ORDER BY length DESC, name COLLATE "C" DESC
      OFFSET (step -> 'offset')::integer LIMIT (step -> 'limit')::integer) page;
  WHEN 'summary' THEN
    SELECT jsonb_strip_nulls(jsonb_build_object('policies', policies, 'waiting',
      (SELECT coalesce(sum(length), 0) FROM scheduling_line WHERE queue = q AND length > 0))) INTO result FROM scheduling_queue WHERE queue = q;
  END CASE;
END $$;

CREATE OR REPLACE FUNCTION scheduling_is_labelled(j job, request jsonb) RETURNS boolean LANGUAGE sql IMMUTABLE AS $$
  SELECT split_part(scheduling_label(j), ' ', 1) = request ->> 'signature' OR (request -> 'names' ? j.name) IS FALSE $$;

CREATE OR REPLACE FUNCTION scheduling_grant(j job, now_ms bigint) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE p record; l scheduling_line; granted jsonb; sizes jsonb := '[]'; burst jsonb := j.opts -> 'scheduling' -> 'burst';
BEGIN
  UPDATE scheduling_queue SET fence = greatest(fence, (extract(epoch FROM clock_timestamp()) * 1e6)::bigint) + 1, was_woken = j.seq < -7e18
  WHERE queue = j.queue RETURNING jsonb_build_object('id', j.id, 'label', scheduling_label(j), 'fence', fence::text) INTO granted;
  FOR p IN SELECT * FROM scheduling_places(scheduling_label(j)) LOOP
    IF p.kind = 'o' THEN UPDATE scheduling_line SET failing = NULL WHERE queue = j.queue AND name = p.name AND failing IS NOT NULL;
    ELSIF p.kind = 'd' THEN
      UPDATE scheduling_line SET rank = greatest(rank, (burst -> 'rank')::numeric),
        rank_until = greatest(rank_until, now_ms + CASE WHEN burst ? 'ahead' THEN 604800000 ELSE 300000 END)
      WHERE queue = j.queue AND name = p.name RETURNING granted || jsonb_build_object('rank', coalesce(rank, 0)::text) INTO granted;
    ELSIF p.kind = 'n' THEN
      SELECT sizes || jsonb_build_array(size, (SELECT count(*) FROM scheduling_entry WHERE queue = j.queue AND line = p.name AND position IS NULL))
      INTO sizes FROM scheduling_line WHERE queue = j.queue AND name = p.name;
    END IF;
  END LOOP;
  RETURN granted || jsonb_build_object('sizes', sizes);
END $$;

-- Sets aside the jobs that must wait, and has BullMQ's own statement take the first that may start.
CREATE OR REPLACE FUNCTION scheduling_fetch(q text, request jsonb, statement text, INOUT budget integer, OUT taken jsonb, OUT granted jsonb, OUT unknown jsonb)
LANGUAGE plpgsql AS $$
DECLARE j job; other job; fetched job; due_at bigint; now_ms bigint := request ->> 'now';
BEGIN
  LOOP
    SELECT * INTO j FROM job WHERE queue = q AND state = 'waiting' ORDER BY priority, seq LIMIT 1 FOR UPDATE;
    IF NOT FOUND OR budget < 0 THEN RETURN; END IF;
    other := NULL;
    IF j.seq < -7e18 AND (SELECT was_woken FROM scheduling_queue WHERE queue = q) THEN
      SELECT * INTO other FROM job WHERE queue = q AND state = 'waiting' AND priority = j.priority AND seq >= -7e18::bigint ORDER BY priority, seq LIMIT 1 FOR UPDATE;
      IF FOUND THEN j := other; END IF;
    END IF;
    IF NOT scheduling_is_labelled(j, request) THEN
      SELECT jsonb_agg(jsonb_build_object('id', id, 'timestamp', added_at_ms::text, 'name', name, 'data', data::text, 'opts', opts::text)) INTO unknown
      FROM (SELECT * FROM job WHERE queue = q AND state = 'waiting' AND (priority, seq) >= (j.priority, j.seq) ORDER BY priority, seq LIMIT 100) next
      WHERE NOT scheduling_is_labelled(next, request);
      budget := -1;
      RETURN;
    END IF;
    IF (request -> 'names' ? j.name) IS FALSE THEN j.opts := '{}'; END IF;
    due_at := scheduling_due_at(j, now_ms);
    IF NOT scheduling_claim(j, '', now_ms) THEN PERFORM scheduling_park(j, request);
    ELSIF due_at IS NULL THEN EXIT;
    ELSE
      UPDATE job SET state = 'delayed', delay_ms = due_at - added_at_ms, process_at_ms = due_at,
        opts = opts || jsonb_build_object('lines', jsonb_build_object(added_at_ms || ':' || id, regexp_replace(scheduling_label(j), ' o[0-9]+', ' o0'))) WHERE queue = q AND id = j.id;
    END IF;
    budget := budget - 1;
  END LOOP;
  IF other.id IS NOT NULL THEN UPDATE job SET seq = -9e18 WHERE queue = q AND id = j.id; END IF;
  EXECUTE statement INTO fetched;
  IF other.id IS NOT NULL THEN UPDATE job SET seq = j.seq WHERE queue = q AND id = j.id; END IF;
  IF fetched.id = j.id THEN taken := to_jsonb(fetched); granted := scheduling_grant(j, now_ms);
  ELSIF fetched.id IS NOT NULL THEN
    -- It was committed, or fell due, after our look.
    UPDATE job SET state = 'waiting', lock_token = NULL, locked_until_ms = NULL, attempts_started = attempts_started - 1,
      processed_at_ms = CASE WHEN attempts_started > 1 THEN processed_at_ms END WHERE queue = q AND id = fetched.id;
    budget := -1;
  END IF;
END $$;

-- The tables change size too quickly for the planner's statistics, and every statement has an index.
CREATE OR REPLACE FUNCTION scheduling_exchange(q text, request jsonb) RETURNS jsonb LANGUAGE plpgsql
SET search_path FROM CURRENT SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
DECLARE item jsonb; done record; due text; budget integer := 200; has_more boolean; is_over boolean;
  steps jsonb := '[]'; pauses jsonb := '[]'; fetches jsonb := '[]'; grants jsonb := '[]'; unknown jsonb;
BEGIN
  PERFORM pg_advisory_xact_lock(hashtext('scheduling:' || current_schema()), hashtext(q));
  INSERT INTO scheduling_queue (queue) VALUES (q) ON CONFLICT DO NOTHING;
  FOR item IN SELECT jsonb_array_elements(request -> 'steps') LOOP
    done := scheduling_step(q, item, request - 'steps' - 'fetches');
    steps := steps || jsonb_build_array(done.result); pauses := pauses || done.pauses;
  END LOOP;
  PERFORM scheduling_advance(q, request);
  is_over := request -> 'fetches' = '[]' OR EXISTS (SELECT FROM meta WHERE queue = q AND field = 'paused' AND value = '1');
  FOR due IN UPDATE job SET state = 'waiting', delay_ms = 0 WHERE NOT is_over AND queue = q AND state = 'delayed' AND process_at_ms <= (request -> 'now')::bigint RETURNING id LOOP
    PERFORM publish_event(q, 'waiting', jsonb_build_object('jobId', due, 'prev', 'delayed'));
  END LOOP;
  FOR item IN SELECT jsonb_array_elements(request -> 'fetches') LOOP
    IF NOT is_over THEN
      done := scheduling_fetch(q, request - 'steps' - 'fetches', format(item ->> 'text', VARIADIC ARRAY(SELECT jsonb_array_elements_text(item -> 'values'))), budget);
      budget := done.budget; unknown := done.unknown; is_over := done.taken IS NULL;
    END IF;
    IF is_over THEN fetches := fetches || '[[]]';
    ELSE fetches := fetches || jsonb_build_array(jsonb_build_array(done.taken)); grants := grants || done.granted; END IF;
  END LOOP;
  -- A job that had to wait after all may have left its places to others.
  has_more := budget < 200 AND EXISTS (SELECT FROM scheduling_line WHERE queue = q AND opens_at = 0);
  has_more := scheduling_advance(q, request) OR has_more OR budget < 0;
  RETURN jsonb_build_object('steps', steps, 'fetches', fetches, 'grants', grants, 'paused', pauses, 'hasMore', has_more)
    || jsonb_strip_nulls(jsonb_build_object('unknown', unknown, 'opensAt', (SELECT min(opens_at) FROM scheduling_line WHERE queue = q AND opens_at IS NOT NULL)));
END $$;
`;
