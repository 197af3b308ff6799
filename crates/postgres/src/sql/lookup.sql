-- What some names stand for: $1 called, $2 after a dot, $3 all, $4 operators, $5 is there a cast,
-- $6 those in functions' bodies. OIDs from 16384 are not built in. Languages 12, 13 and 14 are
-- internal, C and SQL.
--
-- A parameter sits in a subquery so that the planner cannot see its value, and keeps one plan for
-- all calls. OFFSET 0 makes each name one probe of an index.
WITH RECURSIVE named AS (
  SELECT f.*
    FROM pg_catalog.unnest((SELECT $1::pg_catalog.name[] || $2::pg_catalog.name[])) word,
         LATERAL (SELECT oid, proargtypes::pg_catalog.oid[] || proallargtypes || prorettype AS types
                    FROM pg_catalog.pg_proc
                   WHERE proname = word
                     AND (word = ANY ((SELECT $1)::pg_catalog.name[])
                          OR pronargs > 0 AND pronargs - pronargdefaults <= 1)
                     -- TABLESAMPLE's methods, which SQL cannot call.
                     AND prorettype <> 'pg_catalog.tsm_handler'::pg_catalog.regtype
                  OFFSET 0) f
), operators AS (
  -- Keywords imply some operators: IN, BETWEEN, LIKE, SIMILAR TO, USING, ORDER BY and so on. Two
  -- literals never select one of those that is not built in.
  SELECT oprcode, oprleft, oprright, oprresult,
         is_implied AND (oprleft = 0 OR oprleft >= 16384) AND oprright >= 16384 AS needs_its_type
    FROM pg_catalog.pg_operator,
         LATERAL (SELECT oprname = ANY ('{=,<>,<,<=,>,>=,~,!~,~~,!~~,~~*,!~~*,+,-}')) i(is_implied)
   WHERE oid >= 16384 AND (is_implied OR oprname = ANY ((SELECT $4::pg_catalog.name[])::pg_catalog.name[]))
), casts AS (
  SELECT castsource, casttarget, castfunc FROM pg_catalog.pg_cast
   WHERE oid >= 16384 AND (castcontext = 'i' OR (SELECT $5::boolean))
), types(id) AS (
  -- Every type of the database's own that a value in the query could have.
  SELECT t.oid FROM pg_catalog.unnest((SELECT $3::pg_catalog.name[])) word,
                    LATERAL (SELECT oid FROM pg_catalog.pg_type WHERE typname = word OFFSET 0) t
  UNION
  SELECT pg_catalog.unnest(types) FROM named
  UNION
  SELECT pg_catalog.unnest(ARRAY[oprleft, oprright, oprresult]) FROM operators WHERE NOT needs_its_type
  UNION
  SELECT casttarget FROM casts
   WHERE castsource < 16384 AND EXISTS (SELECT FROM operators WHERE casttarget IN (oprleft, oprright))
  UNION
  SELECT next FROM types,
         LATERAL (SELECT typarray, typrelid FROM pg_catalog.pg_type WHERE oid = id AND id >= 16384 OFFSET 0) t,
         LATERAL (SELECT typarray
                  UNION ALL SELECT atttypid FROM pg_catalog.pg_attribute WHERE attrelid = typrelid
                  -- What an array, a domain or a range is of.
                  UNION ALL SELECT refobjid FROM pg_catalog.pg_depend
                             WHERE classid = 'pg_catalog.pg_type'::pg_catalog.regclass AND objid = id
                               AND refclassid = 'pg_catalog.pg_type'::pg_catalog.regclass
                  UNION ALL SELECT casttarget FROM casts WHERE castsource = id
                  UNION ALL SELECT pg_catalog.unnest(ARRAY[oprleft, oprright, oprresult]) FROM operators
                             WHERE id IN (oprleft, oprright)
                  OFFSET 0) n(next)
)
SELECT pg_catalog.json_build_object('function', pg_catalog.json_build_object(
         'name', proname,
         'code', CASE WHEN oid >= 16384 AND language IN ('sql', 'plpgsql') THEN language
                      WHEN provolatile = 'v' AND prokind <> 'a' THEN 'volatile'
                      ELSE 'compiled' END,
         'is_own_and_volatile', oid >= 16384 AND provolatile = 'v',
         'is_definer', prosecdef,
         'body', CASE WHEN oid < 16384 THEN ''
                      WHEN prokind = 'a' THEN
                        (SELECT pg_catalog.concat_ws('() ', aggtransfn, aggfinalfn, aggcombinefn, aggmtransfn,
                                                     aggminvtransfn, aggmfinalfn, '')
                           FROM pg_catalog.pg_aggregate WHERE aggfnoid = p.oid)
                      ELSE pg_catalog.concat(
                        CASE WHEN language = 'sql' AND prosrc = '' THEN pg_catalog.pg_get_functiondef(oid)
                             WHEN language IN ('sql', 'plpgsql') THEN prosrc END,
                        E'\n', pg_catalog.pg_get_expr(proargdefaults, 0)) END))
  FROM (SELECT oid FROM named
        UNION ALL
        SELECT oprcode FROM operators WHERE NOT needs_its_type OR oprright IN (SELECT id FROM types)
        UNION ALL
        SELECT castfunc FROM casts
         WHERE greatest(castsource, casttarget) < 16384
            OR CASE WHEN castsource < 16384 THEN casttarget ELSE castsource END IN (SELECT id FROM types)
       ) reached(id),
       LATERAL (SELECT oid, proname, prokind, provolatile, prosecdef, prosrc, proargdefaults,
                       (SELECT lanname FROM pg_catalog.pg_language WHERE oid = prolang) AS language
                  FROM pg_catalog.pg_proc
                 WHERE oid = id
                   AND (provolatile = 'v' OR prosecdef OR proname ~ '^pg_|_description$'
                        OR oid >= 16384 AND (prolang NOT IN (12, 13) OR prokind = 'a' OR pronargdefaults > 0))
                OFFSET 0) p
UNION ALL
SELECT found
  FROM pg_catalog.unnest((SELECT $3::pg_catalog.name[])) word,
       LATERAL (SELECT pg_catalog.json_build_object('relation', pg_catalog.json_build_object(
                  'oid', c.oid::pg_catalog.int8,
                  'name', word,
                  'namespace', nspname,
                  -- A function may have a search path of its own.
                  'is_reached', pg_catalog.pg_table_is_visible(c.oid)
                                OR nspname = ANY ((SELECT $3)::pg_catalog.name[])
                                OR word = ANY ((SELECT $6::pg_catalog.name[])::pg_catalog.name[]),
                  'is_readable', pg_catalog.has_any_column_privilege(c.oid, 'SELECT'),
                  'has_row_security', relrowsecurity AND pg_catalog.row_security_active(c.oid),
                  'body', CASE WHEN c.oid >= 16384 AND relkind = 'v' THEN pg_catalog.pg_get_viewdef(c.oid)
                               WHEN relrowsecurity THEN
                                 (SELECT pg_catalog.string_agg(pg_catalog.pg_get_expr(polqual, polrelid), ' ')
                                    FROM pg_catalog.pg_policy WHERE polrelid = c.oid AND polcmd IN ('r', '*')) END))
                  FROM pg_catalog.pg_class c,
                       LATERAL (SELECT nspname FROM pg_catalog.pg_namespace WHERE oid = relnamespace OFFSET 0) n
                 WHERE relname = word AND relkind NOT IN ('i', 'I', 'c')
                UNION ALL
                SELECT pg_catalog.json_build_object('domain', pg_catalog.json_build_object(
                  'name', word,
                  'body', pg_catalog.concat_ws(' ', typbasetype::pg_catalog.regtype,
                            (SELECT pg_catalog.string_agg(pg_catalog.pg_get_expr(conbin, 0), ' ')
                               FROM pg_catalog.pg_constraint WHERE contypid = t.oid))))
                  FROM pg_catalog.pg_type t
                 WHERE typname = word AND typtype = 'd'
                OFFSET 0) o(found)
