-- It fails as `versions.sql` does, unless the snapshot is still $1.
SELECT CASE WHEN snapshot = $1::pg_catalog.text THEN 0
            ELSE ('blastradius must read the catalog again' || pg_catalog.left(snapshot, 0))::pg_catalog.int4 END
  FROM (SELECT pg_catalog.txid_current_snapshot()::pg_catalog.text) s(snapshot)
