"""The tables of the decision log. Triggers keep the roll-ups, so they cannot disagree with the rows."""

QUARTER_S = 900

# The log's format version is the number of these that it has had. Add to the end; never change one.
MIGRATIONS = (
    """
    CREATE TABLE decisions (
        id INTEGER PRIMARY KEY AUTOINCREMENT, time REAL NOT NULL, epoch INTEGER NOT NULL, slab INTEGER NOT NULL,
        product INTEGER NOT NULL, status INTEGER NOT NULL, lot TEXT, grade TEXT, lane INTEGER NOT NULL,
        confidence REAL NOT NULL, model TEXT, latency_ms REAL, verdict TEXT NOT NULL, kind INTEGER NOT NULL,
        reason TEXT NOT NULL, checksum TEXT, picture TEXT, probabilities TEXT NOT NULL, members TEXT NOT NULL,
        readings TEXT NOT NULL, timings TEXT NOT NULL,
        manual INTEGER AS (status > 2 OR verdict != 'taken'),
        -- Rounded up to two digits, or -1 for a slab that has no latency.
        latency_step INTEGER AS (CASE
            WHEN latency_ms IS NULL THEN -1
            WHEN latency_ms <= 100 THEN CAST(latency_ms + 0.999 AS INTEGER)
            WHEN latency_ms <= 1000 THEN CAST((latency_ms + 9.999) / 10 AS INTEGER) * 10
            ELSE CAST((latency_ms + 99.999) / 100 AS INTEGER) * 100 END)
    );

    -- Each combination that has occurred. Any filter on these columns is a short list of kinds, so two indexes serve
    -- every combination of filters, and neither ever passes a row that does not match.
    CREATE TABLE kinds (
        kind INTEGER PRIMARY KEY, product INTEGER NOT NULL, model TEXT, grade TEXT, status INTEGER NOT NULL,
        verdict TEXT NOT NULL, manual INTEGER AS (status > 2 OR verdict != 'taken')
    );
    CREATE INDEX kinds_by_columns ON kinds (product, model, grade, status, verdict);
    CREATE INDEX decisions_by_kind ON decisions (kind);
    CREATE INDEX decisions_by_lot ON decisions (lot, kind) WHERE lot IS NOT NULL;
    CREATE INDEX decisions_by_slab ON decisions (slab);

    -- Rows that follow each other, in one lot and one quarter of an hour. Stretches turn times into ids, however
    -- the clock has jumped.
    CREATE TABLE stretches (
        first_id INTEGER PRIMARY KEY, last_id INTEGER NOT NULL, quarter INTEGER NOT NULL, lot TEXT,
        began REAL NOT NULL, ended REAL NOT NULL, slabs INTEGER NOT NULL DEFAULT 0, manual INTEGER NOT NULL DEFAULT 0
    );
    CREATE INDEX stretches_by_quarter ON stretches (quarter);
    CREATE INDEX stretches_by_lot ON stretches (lot) WHERE lot IS NOT NULL;
    CREATE TABLE stretch_tallies (
        first_id INTEGER, kind INTEGER, latency_step INTEGER, slabs INTEGER NOT NULL,
        PRIMARY KEY (first_id, kind, latency_step)
    ) WITHOUT ROWID;
    CREATE TABLE lot_tallies (
        lot TEXT, kind INTEGER, latency_step INTEGER, slabs INTEGER NOT NULL, PRIMARY KEY (lot, kind, latency_step)
    ) WITHOUT ROWID;

    -- When each alarm was active and, as code 0, when the station ran.
    CREATE TABLE periods (began REAL, code INTEGER, ended REAL NOT NULL, PRIMARY KEY (began, code)) WITHOUT ROWID;

    -- A subroutine of the two triggers below: adds a row to the roll-ups (slabs = 1), or takes it out (-1).
    CREATE VIEW counting (first_id, lot, kind, latency_step, manual, slabs) AS SELECT 0, 0, 0, 0, 0, 0 WHERE 0;
    CREATE TRIGGER count INSTEAD OF INSERT ON counting BEGIN
        UPDATE stretches SET slabs = slabs + new.slabs, manual = manual + new.manual * new.slabs
            WHERE first_id = new.first_id;
        INSERT INTO stretch_tallies VALUES (new.first_id, new.kind, new.latency_step, new.slabs)
            ON CONFLICT DO UPDATE SET slabs = slabs + new.slabs;
        INSERT INTO lot_tallies SELECT new.lot, new.kind, new.latency_step, new.slabs WHERE new.lot IS NOT NULL
            ON CONFLICT DO UPDATE SET slabs = slabs + new.slabs;
    END;
    CREATE TRIGGER added AFTER INSERT ON decisions BEGIN
        UPDATE stretches SET last_id = new.id, began = min(began, new.time), ended = max(ended, new.time)
            WHERE first_id = (SELECT max(first_id) FROM stretches) AND last_id = new.id - 1
            AND quarter = CAST(new.time / 900 AS INTEGER) AND lot IS new.lot;
        INSERT INTO stretches (first_id, last_id, quarter, lot, began, ended)
            SELECT new.id, new.id, CAST(new.time / 900 AS INTEGER), new.lot, new.time, new.time WHERE changes() = 0;
        INSERT INTO counting VALUES (
            (SELECT max(first_id) FROM stretches WHERE first_id <= new.id),
            new.lot, new.kind, new.latency_step, new.manual, 1
        );
    END;
    CREATE TRIGGER rewritten AFTER UPDATE ON decisions BEGIN
        INSERT INTO counting VALUES (
            (SELECT max(first_id) FROM stretches WHERE first_id <= old.id),
            old.lot, old.kind, old.latency_step, old.manual, -1
        ), (
            (SELECT max(first_id) FROM stretches WHERE first_id <= new.id),
            new.lot, new.kind, new.latency_step, new.manual, 1
        );
    END;
    """,
)
