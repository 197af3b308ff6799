-- What people make in a database, in their words: a kind, a name and a definition. Whatever this
-- leaves out still shows, by the name of its catalog. Temporary objects are no one else's concern.
WITH schemas AS (
  SELECT oid, nspname, nspowner, nspacl,
         CASE nspname WHEN 'public' THEN '' ELSE nspname || '.' END AS prefix
  FROM pg_namespace WHERE nspname !~ '^pg_(toast|temp_)'
), relations AS (
  SELECT c.*, prefix || relname AS name
  FROM pg_class c JOIN schemas s ON s.oid = relnamespace WHERE c.oid >= 16384
), routines AS (
  SELECT p.*, format('%s%s(%s)', prefix, proname, oidvectortypes(proargtypes)) AS name
  FROM pg_proc p JOIN schemas s ON s.oid = pronamespace WHERE p.oid >= 16384
), rights (name, acl) AS (
  SELECT name, relacl FROM relations
  UNION ALL
  SELECT name || '.' || attname, attacl FROM relations r JOIN pg_attribute ON attrelid = r.oid
  UNION ALL
  SELECT name, proacl FROM routines
  UNION ALL
  SELECT 'schema ' || nspname, nspacl FROM schemas
  UNION ALL
  SELECT 'database ' || datname, datacl FROM pg_database
  UNION ALL
  SELECT concat_ws(' ', 'future objects of', defaclrole::regrole, 'of kind', defaclobjtype,
                   'in ' || nullif(defaclnamespace, 0)::regnamespace), defaclacl
  FROM pg_default_acl
)
SELECT CASE relkind WHEN 'f' THEN 'foreign table' WHEN 'c' THEN 'type' ELSE 'table' END, name,
       concat_ws(', ',
         (SELECT string_agg(concat_ws(' ', quote_ident(attname), format_type(atttypid, atttypmod),
                                      CASE WHEN attnotnull THEN 'NOT NULL' END,
                                      'DEFAULT ' || pg_get_expr(adbin, adrelid)), ', ' ORDER BY attnum)
          FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
          WHERE attrelid = r.oid AND attnum > 0 AND NOT attisdropped),
         (SELECT string_agg(pg_get_constraintdef(oid), ', ' ORDER BY conname)
          FROM pg_constraint WHERE conrelid = r.oid AND contype <> 'n'),
         CASE relpersistence WHEN 'u' THEN 'UNLOGGED' END,
         CASE WHEN relrowsecurity THEN 'ROW LEVEL SECURITY' END,
         array_to_string(reloptions, ', '), 'owned by ' || relowner::regrole)
FROM relations r WHERE relkind IN ('r', 'p', 'f', 'c')
UNION ALL
SELECT CASE relkind WHEN 'v' THEN 'view' ELSE 'materialized view' END, name, pg_get_viewdef(oid)
FROM relations WHERE relkind IN ('v', 'm')
UNION ALL
SELECT 'index', name, pg_get_indexdef(oid) FROM relations r
WHERE relkind IN ('i', 'I')
  AND NOT EXISTS (SELECT FROM pg_constraint WHERE conindid = r.oid AND contype <> 'f')
UNION ALL
SELECT 'sequence', name,
       concat_ws(' ', 'INCREMENT', seqincrement, 'MINVALUE', seqmin, 'MAXVALUE', seqmax)
FROM relations r JOIN pg_sequence ON seqrelid = r.oid
UNION ALL
SELECT 'trigger', format('%s on %s', tgname, name),
       concat_ws(', ', pg_get_triggerdef(t.oid), CASE tgenabled WHEN 'D' THEN 'disabled' END)
FROM pg_trigger t JOIN relations r ON r.oid = tgrelid WHERE NOT tgisinternal
UNION ALL
SELECT 'rule', format('%s on %s', rulename, name), pg_get_ruledef(w.oid)
FROM pg_rewrite w JOIN relations r ON r.oid = ev_class WHERE rulename <> '_RETURN'
UNION ALL
SELECT 'policy', format('%s on %s', polname, name),
       concat_ws(' ', 'TO', polroles::regrole[], 'USING ' || pg_get_expr(polqual, polrelid),
                 'WITH CHECK ' || pg_get_expr(polwithcheck, polrelid))
FROM pg_policy JOIN relations r ON r.oid = polrelid
UNION ALL
SELECT 'function', name, CASE prokind WHEN 'a' THEN 'aggregate' ELSE pg_get_functiondef(oid) END
FROM routines
UNION ALL
SELECT 'type', prefix || typname,
       coalesce((SELECT string_agg(quote_literal(enumlabel), ', ' ORDER BY enumsortorder)
                 FROM pg_enum WHERE enumtypid = t.oid), format_type(typbasetype, typtypmod))
FROM pg_type t JOIN schemas s ON s.oid = typnamespace WHERE t.oid >= 16384 AND typtype IN ('e', 'd')
UNION ALL
SELECT 'schema', nspname, 'owned by ' || nspowner::regrole FROM schemas
UNION ALL
SELECT 'extension', extname, extversion FROM pg_extension
UNION ALL
SELECT 'comment', concat_ws('.', name, attname), description
FROM pg_description JOIN relations r ON r.oid = objoid AND classoid = 'pg_class'::regclass
LEFT JOIN pg_attribute ON (attrelid, attnum) = (objoid, objsubid)
UNION ALL
-- The owner's own rights are left out: versions spell them differently.
SELECT 'grants on', name, string_agg(item::text, ', ' ORDER BY item::text)
FROM rights, unnest(acl) item
WHERE item::text !~ '^(.+)=arwdDxtm?/\1$'
GROUP BY name
UNION ALL
SELECT 'membership', format('of %s in %s', member::regrole, roleid::regrole),
       CASE WHEN admin_option THEN 'admin' ELSE 'member' END
FROM pg_auth_members
UNION ALL
SELECT 'database', datname,
       concat_ws(' ', 'OWNER', datdba::regrole, 'CONNECTION LIMIT', datconnlimit,
                 'ALLOW_CONNECTIONS', datallowconn::text)
FROM pg_database
UNION ALL
SELECT concat_ws(' ', nullif(setrole, 0)::regrole || '''s',
                 CASE WHEN setdatabase <> 0 THEN 'database' END, 'setting'),
       split_part(setting, '=', 1), setting
FROM pg_db_role_setting, unnest(setconfig) setting
