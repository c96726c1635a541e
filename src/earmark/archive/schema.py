"""The database's format. Migration n takes it from version n to n + 1, and a released one never changes.

`calls` and `sides` are narrow, so that millions are soon scanned. What is bulky is in `analyses` and `prints`.
"""

MIGRATIONS: tuple[str, ...] = (
    """
    CREATE TABLE archive (
        id INTEGER PRIMARY KEY CHECK (id = 1), settings TEXT NOT NULL, scorer BLOB NOT NULL, revision TEXT NOT NULL,
        next_speaker INTEGER NOT NULL DEFAULT 1, relink INTEGER NOT NULL DEFAULT 0, changed INTEGER NOT NULL DEFAULT 1,
        indexed TEXT NOT NULL DEFAULT '', published TEXT NOT NULL DEFAULT '{}', log_columns TEXT NOT NULL DEFAULT '[]'
    );
    CREATE TABLE calls (
        number INTEGER PRIMARY KEY AUTOINCREMENT, call TEXT NOT NULL UNIQUE,
        path BLOB NOT NULL, partner BLOB NOT NULL, raw TEXT NOT NULL, size INTEGER NOT NULL, modified INTEGER NOT NULL,
        digest TEXT NOT NULL, method TEXT NOT NULL, given TEXT NOT NULL,
        seconds REAL NOT NULL, layout TEXT, confidence REAL, reason TEXT NOT NULL, readable INTEGER NOT NULL,
        repair INTEGER NOT NULL, duplicate_of TEXT NOT NULL DEFAULT ''
    );
    CREATE INDEX calls_by_method ON calls (method);
    CREATE INDEX calls_by_path ON calls (path);
    CREATE INDEX calls_by_digest ON calls (digest, call);
    CREATE TABLE analyses (
        number INTEGER PRIMARY KEY REFERENCES calls ON DELETE CASCADE,
        measures TEXT NOT NULL, stretches BLOB NOT NULL, voiceprints BLOB NOT NULL
    );
    CREATE TABLE names (name INTEGER PRIMARY KEY, text TEXT NOT NULL UNIQUE, from_log INTEGER NOT NULL);
    CREATE TABLE sides (
        id INTEGER PRIMARY KEY AUTOINCREMENT, number INTEGER NOT NULL REFERENCES calls ON DELETE CASCADE,
        side INTEGER NOT NULL, frames INTEGER NOT NULL, printed INTEGER NOT NULL, speaker INTEGER NOT NULL,
        fresh INTEGER NOT NULL DEFAULT 1, handicap REAL NOT NULL DEFAULT 0, recorded INTEGER NOT NULL DEFAULT 0,
        name INTEGER NOT NULL DEFAULT 0, pin INTEGER NOT NULL DEFAULT 0, role INTEGER NOT NULL DEFAULT 0,
        UNIQUE (number, side)
    );
    CREATE INDEX sides_by_speaker ON sides (speaker);
    CREATE INDEX sides_by_pin ON sides (pin) WHERE pin > 0;
    CREATE INDEX fresh_sides ON sides (number) WHERE fresh;
    CREATE TABLE prints (
        id INTEGER PRIMARY KEY REFERENCES sides ON DELETE CASCADE, track INTEGER NOT NULL,
        spans BLOB NOT NULL, voiceprint BLOB, confidences BLOB, fingerprint BLOB NOT NULL
    );
    CREATE TABLE samples (
        name INTEGER NOT NULL REFERENCES names ON DELETE CASCADE, digest TEXT NOT NULL,
        model_digest TEXT NOT NULL, voiceprint BLOB NOT NULL, audio BLOB NOT NULL,
        PRIMARY KEY (name, digest)
    );
    CREATE TABLE repeats (
        early INTEGER NOT NULL REFERENCES sides ON DELETE CASCADE,
        late INTEGER NOT NULL REFERENCES sides ON DELETE CASCADE,
        whole INTEGER NOT NULL, PRIMARY KEY (early, late, whole)
    ) WITHOUT ROWID;
    CREATE INDEX repeats_by_late ON repeats (late);
    CREATE TABLE corrections (
        correction INTEGER PRIMARY KEY AUTOINCREMENT, kind TEXT NOT NULL, spot_check INTEGER NOT NULL,
        name INTEGER REFERENCES names ON DELETE CASCADE
    );
    CREATE TABLE members (
        correction INTEGER NOT NULL REFERENCES corrections ON DELETE CASCADE, id INTEGER NOT NULL,
        others INTEGER NOT NULL, speaker INTEGER NOT NULL, PRIMARY KEY (correction, id)
    ) WITHOUT ROWID;
    CREATE TABLE successors (speaker INTEGER PRIMARY KEY, successor INTEGER NOT NULL);
    CREATE TABLE log (
        call TEXT PRIMARY KEY, day TEXT NOT NULL, agent TEXT NOT NULL, account TEXT NOT NULL, fields TEXT NOT NULL
    ) WITHOUT ROWID;
    CREATE TABLE forgotten (digest TEXT NOT NULL, place TEXT NOT NULL, spans BLOB);
    CREATE INDEX forgotten_by_digest ON forgotten (digest);
    CREATE INDEX forgotten_by_place ON forgotten (place);

    -- The calls whose lines in the exports are out of date.
    CREATE TABLE stale (call TEXT PRIMARY KEY) WITHOUT ROWID;
    CREATE TRIGGER call_added AFTER INSERT ON calls BEGIN INSERT OR IGNORE INTO stale VALUES (new.call); END;
    CREATE TRIGGER call_removed AFTER DELETE ON calls BEGIN INSERT OR IGNORE INTO stale VALUES (old.call); END;
    CREATE TRIGGER call_changed AFTER UPDATE OF path, duplicate_of ON calls
        BEGIN INSERT OR IGNORE INTO stale VALUES (new.call); END;
    CREATE TRIGGER side_changed AFTER UPDATE OF speaker, name, role, recorded ON sides
        BEGIN INSERT OR IGNORE INTO stale SELECT call FROM calls WHERE number = new.number; END;
    CREATE TRIGGER row_added AFTER INSERT ON log BEGIN INSERT OR IGNORE INTO stale VALUES (new.call); END;
    """,
    """
    ALTER TABLE sides RENAME COLUMN handicap TO archive_term;
    ALTER TABLE sides ADD COLUMN link_probability REAL NOT NULL DEFAULT -1;
    ALTER TABLE calls ADD COLUMN traceback TEXT NOT NULL DEFAULT '';
    ALTER TABLE analyses RENAME COLUMN stretches TO segments;
    -- A call is pending until it has been linked and named, and readers do not see it.
    ALTER TABLE calls ADD COLUMN pending INTEGER NOT NULL DEFAULT 0;
    UPDATE calls SET pending = 1 WHERE number IN (SELECT number FROM sides WHERE speaker = 0);
    CREATE INDEX pending_calls ON calls (number) WHERE pending;
    -- The earliest date that any of the call's files had. Tagging or copying a file gives it a new one.
    ALTER TABLE calls ADD COLUMN first_modified INTEGER NOT NULL DEFAULT 0;
    UPDATE calls SET first_modified = modified WHERE CAST(path AS TEXT) NOT GLOB 'array:*';
    CREATE INDEX calls_by_partner ON calls (partner) WHERE length(partner);
    CREATE INDEX calls_by_size ON calls (size);
    -- The sound of the file with each digest, in `calls` or in `forgotten`. A silent file has one row, of no levels.
    CREATE TABLE envelopes (digest TEXT NOT NULL, centre REAL NOT NULL, spread REAL NOT NULL, levels BLOB NOT NULL);
    CREATE INDEX envelopes_by_digest ON envelopes (digest);
    CREATE INDEX envelopes_by_moments ON envelopes (centre, spread);
    ALTER TABLE forgotten ADD COLUMN path_digest TEXT NOT NULL DEFAULT '';
    CREATE INDEX forgotten_by_path ON forgotten (path_digest);
    -- The call that each row of a log was first joined to, or '' if that was forgotten.
    CREATE TABLE log_rows (digest BLOB PRIMARY KEY, call TEXT NOT NULL) WITHOUT ROWID;
    CREATE INDEX log_rows_by_call ON log_rows (call);
    ALTER TABLE archive ADD COLUMN unscrubbed INTEGER NOT NULL DEFAULT 0;
    -- Linking gives each side a cluster, and the corrections then make speakers of the clusters.
    ALTER TABLE sides ADD COLUMN cluster INTEGER NOT NULL DEFAULT 0;
    UPDATE sides SET cluster = speaker;
    CREATE INDEX sides_by_cluster ON sides (cluster);
    ALTER TABLE archive ADD COLUMN linkings INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE corrections ADD COLUMN made TEXT NOT NULL DEFAULT '';
    ALTER TABLE corrections ADD COLUMN denied INTEGER REFERENCES names ON DELETE SET NULL;
    ALTER TABLE corrections ADD COLUMN former_name TEXT NOT NULL DEFAULT '';
    ALTER TABLE corrections ADD COLUMN last_side INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE corrections ADD COLUMN kept_id INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE corrections ADD COLUMN spare_id INTEGER NOT NULL DEFAULT 0;
    UPDATE corrections SET kept_id = ifnull((SELECT min(sides.speaker) FROM members JOIN sides USING (id)
        WHERE members.correction = corrections.correction AND NOT others), 0);
    UPDATE corrections SET spare_id = kept_id WHERE kind IN ('split', 'different');
    -- What the user asked for in a call's turns, and the call as it was before.
    CREATE TABLE edits (
        correction INTEGER PRIMARY KEY REFERENCES corrections ON DELETE CASCADE,
        call TEXT NOT NULL, request TEXT NOT NULL, before TEXT NOT NULL
    );
    CREATE INDEX edits_by_call ON edits (call);
    ALTER TABLE archive ADD COLUMN log_layout TEXT NOT NULL DEFAULT '{}';
    ALTER TABLE analyses ADD COLUMN music REAL;
    ALTER TABLE analyses ADD COLUMN talk TEXT;
    CREATE INDEX analyses_without_talk ON analyses (number) WHERE talk IS NULL;
    -- A watched name has been sought in the calls up to the number `sought`.
    ALTER TABLE names ADD COLUMN watched INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE names ADD COLUMN sought INTEGER NOT NULL DEFAULT 0;
    CREATE TABLE alerts (
        alert INTEGER PRIMARY KEY AUTOINCREMENT, kind TEXT NOT NULL, call TEXT NOT NULL, side INTEGER NOT NULL,
        other INTEGER NOT NULL, name INTEGER REFERENCES names ON DELETE CASCADE, score REAL NOT NULL,
        status TEXT NOT NULL
    );
    CREATE INDEX alerts_by_call ON alerts (call);
    -- The corrections that the alerts were last checked against.
    ALTER TABLE archive ADD COLUMN alerts_checked TEXT NOT NULL DEFAULT '';
    -- Only `label --keep` fills these. A word's side is found from its time, so it follows any correction.
    CREATE TABLE transcripts (id INTEGER PRIMARY KEY, call TEXT NOT NULL UNIQUE, words TEXT NOT NULL);
    CREATE VIRTUAL TABLE said USING fts5 (text, tokenize = 'unicode61 remove_diacritics 2');
    DROP TRIGGER side_changed;
    CREATE TRIGGER side_changed AFTER UPDATE OF speaker, name, role, recorded, link_probability ON sides
        BEGIN INSERT OR IGNORE INTO stale SELECT call FROM calls WHERE number = new.number; END;
    CREATE INDEX sides_by_name ON sides (name);
    CREATE INDEX members_by_side ON members (id);
    -- Of a large archive: its saved side table, how many speakers it had of each size, and the corrections since then.
    ALTER TABLE archive ADD COLUMN saved_table TEXT NOT NULL DEFAULT '';
    ALTER TABLE archive ADD COLUMN speaker_sizes TEXT NOT NULL DEFAULT '[]';
    ALTER TABLE archive ADD COLUMN local_corrections INTEGER NOT NULL DEFAULT 0;
    -- The calls that have changed since the whole archive was last settled. `regrouped` says that who is who in one may
    -- have changed, and `moved` has a bit for each of its sides that is new or has another speaker.
    CREATE TABLE touched (number INTEGER PRIMARY KEY, regrouped INTEGER NOT NULL, moved INTEGER NOT NULL);
    INSERT INTO touched SELECT number, 1, -1 FROM stale CROSS JOIN calls USING (call);
    CREATE TRIGGER touch_added AFTER INSERT ON calls BEGIN INSERT INTO touched VALUES (new.number, 1, -1); END;
    CREATE TRIGGER touch_removed AFTER DELETE ON calls
        BEGIN INSERT INTO touched VALUES (old.number, 0, 0) ON CONFLICT DO NOTHING; END;
    CREATE TRIGGER touch_call AFTER UPDATE OF path, method, duplicate_of ON calls
        BEGIN INSERT INTO touched VALUES (new.number, 1, -1) ON CONFLICT DO UPDATE SET regrouped = 1, moved = -1; END;
    CREATE TRIGGER touch_side AFTER UPDATE OF pin, fresh, archive_term, link_probability ON sides
        BEGIN INSERT INTO touched VALUES (new.number, 0, 0) ON CONFLICT DO NOTHING; END;
    CREATE TRIGGER touch_person AFTER UPDATE OF cluster, speaker, name, role, recorded ON sides BEGIN
        INSERT INTO touched
        VALUES (new.number, 1, (new.cluster != old.cluster OR new.speaker != old.speaker) << min(new.side, 63))
        ON CONFLICT DO UPDATE SET regrouped = 1, moved = moved | excluded.moved;
    END;
    CREATE TRIGGER touch_logged AFTER INSERT ON log BEGIN
        INSERT INTO touched SELECT number, 1, 0 FROM calls WHERE call = new.call
        ON CONFLICT DO UPDATE SET regrouped = 1;
    END;
    -- A name's mean embedding is kept until one of its samples or pinned sides changes.
    ALTER TABLE names ADD COLUMN embedding BLOB;
    ALTER TABLE names ADD COLUMN penalty REAL NOT NULL DEFAULT 0;
    CREATE TRIGGER pin_changed AFTER UPDATE OF pin ON sides
        BEGIN UPDATE names SET embedding = NULL WHERE name IN (old.pin, new.pin) AND embedding NOT NULL; END;
    CREATE TRIGGER pin_removed AFTER DELETE ON sides
        BEGIN UPDATE names SET embedding = NULL WHERE name = old.pin; END;
    CREATE TRIGGER sample_added AFTER INSERT ON samples
        BEGIN UPDATE names SET embedding = NULL WHERE name = new.name; END;
    -- The index, the links and the exports are made again from the stored voiceprints.
    UPDATE archive SET revision = lower(hex(randomblob(8))), indexed = '', relink = 1, changed = 1, published = '{}';
    """,
)
