-- What some names stand for: $1 called, $2 after a dot, $3 all, $4 operators, $5 is there a cast.
-- OIDs from 16384 are not built in. Languages 12, 13 and 14 are internal, C and SQL.
--
-- This runs before every query. A parameter sits in a subquery so that the planner cannot see its
-- value, and keeps one plan for all calls. OFFSET 0 makes each name one probe of an index.
SELECT CASE WHEN oid >= 16384 AND language IN ('sql', 'plpgsql') THEN language
            WHEN provolatile = 'v' AND prokind <> 'a' THEN 'volatile'
            ELSE 'compiled' END,
       proname,
       CASE WHEN oid < 16384 THEN NULL
            WHEN prokind = 'a' THEN
              (SELECT pg_catalog.concat_ws('() ', aggtransfn, aggfinalfn, aggcombinefn, aggmtransfn,
                                           aggminvtransfn, aggmfinalfn, '')
                 FROM pg_catalog.pg_aggregate WHERE aggfnoid = p.oid)
            ELSE pg_catalog.concat(
              CASE WHEN language = 'sql' AND prosrc = '' THEN pg_catalog.pg_get_functiondef(oid)
                   WHEN language IN ('sql', 'plpgsql') THEN prosrc END,
              E'\n', pg_catalog.pg_get_expr(proargdefaults, 0)) END
  FROM (SELECT f.oid
          FROM pg_catalog.unnest((SELECT $1::pg_catalog.name[] || $2::pg_catalog.name[])) word,
               LATERAL (SELECT oid FROM pg_catalog.pg_proc
                         WHERE proname = word AND (oid >= 16384 OR provolatile = 'v')
                           AND (word = ANY ((SELECT $1)::pg_catalog.name[])
                                OR pronargs > 0 AND pronargs - pronargdefaults <= 1)
                           -- TABLESAMPLE's methods, which SQL cannot call.
                           AND prorettype <> 'pg_catalog.tsm_handler'::pg_catalog.regtype
                        OFFSET 0) f
        UNION ALL
        SELECT oprcode FROM pg_catalog.pg_operator
         WHERE oid >= 16384 AND oprname = ANY ((SELECT $4::pg_catalog.name[])::pg_catalog.name[])
        UNION ALL
        SELECT castfunc FROM pg_catalog.pg_cast
         WHERE oid >= 16384 AND (castcontext = 'i' OR (SELECT $5::boolean))) reached(id),
       LATERAL (SELECT oid, proname, prokind, provolatile, prosrc, proargdefaults,
                       (SELECT lanname FROM pg_catalog.pg_language WHERE oid = prolang) AS language
                  FROM pg_catalog.pg_proc
                 WHERE oid = id
                   AND (provolatile = 'v' OR prolang NOT IN (12, 13) OR prokind = 'a' OR pronargdefaults > 0)
                OFFSET 0) p
UNION ALL
SELECT 'object', word, body
  FROM pg_catalog.unnest((SELECT $3::pg_catalog.name[])) word,
       LATERAL (SELECT CASE WHEN relkind = 'v' THEN pg_catalog.pg_get_viewdef(c.oid) ELSE
                         (SELECT pg_catalog.string_agg(pg_catalog.pg_get_expr(polqual, polrelid), ' ')
                            FROM pg_catalog.pg_policy WHERE polrelid = c.oid AND polcmd IN ('r', '*')) END
                  FROM pg_catalog.pg_class c
                 WHERE relname = word AND (oid >= 16384 AND relkind = 'v' OR relrowsecurity)
                UNION ALL
                SELECT pg_catalog.concat_ws(' ', typbasetype::pg_catalog.regtype,
                         (SELECT pg_catalog.string_agg(pg_catalog.pg_get_expr(conbin, 0), ' ')
                            FROM pg_catalog.pg_constraint WHERE contypid = t.oid))
                  FROM pg_catalog.pg_type t
                 WHERE typname = word AND typtype = 'd'
                OFFSET 0) o(body)
