-- The versions of the catalog's rows that `lookup.sql` reads, for the functions $1 and the names $2.
-- It fails unless they are $3 or that is NULL, and the server then skips what was sent after it.
-- It also gives the snapshot in which it read them.
--
-- This runs before every query, so it is written for one cheap plan, as `lookup.sql` is.
SELECT CASE WHEN coalesce(found = $3::pg_catalog.text, true) THEN found
            ELSE ('blastradius must read the catalog again' || pg_catalog.left(found, 0))::pg_catalog.int4::pg_catalog.text END,
       pg_catalog.txid_current_snapshot()
  FROM (SELECT pg_catalog.concat(
          ARRAY(SELECT version
                  FROM pg_catalog.unnest((SELECT $1::pg_catalog.name[])) word,
                       LATERAL (SELECT xmin FROM pg_catalog.pg_proc WHERE proname = word OFFSET 0) f(version)),
          ARRAY(SELECT version
                  FROM pg_catalog.unnest((SELECT $2::pg_catalog.name[])) word,
                       LATERAL (SELECT pg_catalog.concat(xmin, pg_catalog.has_any_column_privilege(oid, 'SELECT'),
                                  CASE WHEN relkind = 'v' THEN ARRAY(SELECT xmin FROM pg_catalog.pg_rewrite WHERE ev_class = c.oid)
                                       WHEN relrowsecurity THEN ARRAY(SELECT xmin FROM pg_catalog.pg_policy WHERE polrelid = c.oid) END)
                                  FROM pg_catalog.pg_class c WHERE relname = word
                                UNION ALL
                                SELECT pg_catalog.concat(xmin,
                                  CASE WHEN typtype = 'd' THEN ARRAY(SELECT xmin FROM pg_catalog.pg_constraint WHERE contypid = t.oid) END)
                                  FROM pg_catalog.pg_type t WHERE typname = word
                                OFFSET 0) o(version)),
          ARRAY(SELECT xmin FROM pg_catalog.pg_operator WHERE oid >= 16384
                UNION ALL
                SELECT xmin FROM pg_catalog.pg_cast WHERE oid >= 16384))
        OFFSET 0) v(found)
