-- What the current role can do besides reading, itself or through a role that it belongs to.
-- Each row is [right, object]. A superuser belongs to every role, and gets only the first row.
-- $1 says whether a policy's views are in use.
WITH roles AS (
  SELECT * FROM pg_roles
   WHERE pg_has_role(oid, 'MEMBER') AND current_setting('is_superuser') = 'off'
), schemas AS (
  SELECT oid, nspname, coalesce(obj_description(oid, 'pg_namespace') LIKE 'blastradius %', false) AS is_of_views
    FROM pg_namespace WHERE nspname !~ '^pg_' AND nspname <> 'information_schema'
), findings(kind, object) AS (
  SELECT CASE current_setting('is_superuser') WHEN 'on' THEN 'superuser' ELSE 'role' END, current_user::text
  UNION
  SELECT 'attribute', name FROM roles, LATERAL (VALUES
    (rolsuper, 'SUPERUSER'), (rolcreaterole, 'CREATEROLE'), (rolcreatedb, 'CREATEDB'),
    (rolreplication, 'REPLICATION'), (rolbypassrls, 'BYPASSRLS')) attribute(is_held, name)
   WHERE is_held
  UNION
  SELECT 'member', rolname FROM roles WHERE rolname ~ '^pg_' AND rolname <> 'pg_database_owner'
  UNION
  SELECT 'owner', pg_describe_object(classid, objid, 0) FROM pg_shdepend
   WHERE deptype = 'o' AND refobjid IN (SELECT oid FROM roles)
     AND dbid IN (0, (SELECT oid FROM pg_database WHERE datname = current_database()))
  UNION
  SELECT 'create', what FROM roles, (VALUES ('CREATE', 'schemas'), ('TEMP', 'temporary tables')) p(name, what)
   WHERE has_database_privilege(roles.oid, current_database(), name)
     -- Every role has this one unless it was taken away, and a read-only transaction cannot use it.
     AND NOT (name = 'TEMP' AND has_database_privilege('public', current_database(), name))
  UNION
  SELECT 'create', 'objects in ' || nspname FROM roles, schemas
   WHERE has_schema_privilege(roles.oid, schemas.oid, 'CREATE')
  UNION
  SELECT 'write', c.oid::regclass::text FROM roles, pg_class c
   WHERE c.oid >= 16384 AND relnamespace IN (SELECT oid FROM schemas WHERE NOT is_of_views)
     AND CASE WHEN relkind = 'S' THEN has_sequence_privilege(roles.oid, c.oid, 'USAGE, UPDATE')
              WHEN relkind IN ('r', 'p', 'v', 'f') THEN
                has_any_column_privilege(roles.oid, c.oid, 'INSERT, UPDATE')
                OR has_table_privilege(roles.oid, c.oid, 'DELETE, TRUNCATE, TRIGGER') END
  UNION
  SELECT 'read', c.oid::regclass::text FROM pg_class c
   WHERE $1::boolean AND c.oid >= 16384 AND relkind IN ('r', 'p', 'v', 'm', 'f')
     AND relnamespace IN (SELECT oid FROM schemas WHERE NOT is_of_views)
     AND has_any_column_privilege(c.oid, 'SELECT')
  UNION
  SELECT 'definer', proname FROM roles, pg_proc p
   WHERE p.oid >= 16384 AND prosecdef AND proowner <> roles.oid
     AND prorettype NOT IN ('trigger'::regtype, 'event_trigger'::regtype)
     AND has_function_privilege(roles.oid, p.oid, 'EXECUTE')
  UNION
  SELECT 'unsafe_code', proname FROM roles, pg_proc p JOIN pg_language l ON l.oid = prolang
   WHERE p.oid >= 16384 AND NOT lanpltrusted AND (lanispl OR provolatile = 'v')
     AND prorettype NOT IN ('trigger'::regtype, 'event_trigger'::regtype)
     AND has_function_privilege(roles.oid, p.oid, 'EXECUTE')
  UNION
  SELECT 'restricted', objoid::regproc::text FROM roles, pg_init_privs
   WHERE classoid = 'pg_proc'::regclass AND has_function_privilege(roles.oid, objoid, 'EXECUTE')
     AND NOT EXISTS (SELECT FROM aclexplode(initprivs) WHERE grantee = 0)
  UNION
  SELECT 'server', srvname FROM roles, pg_foreign_server s
   WHERE has_server_privilege(roles.oid, s.oid, 'USAGE')
  UNION
  SELECT 'catalog', name FROM roles, unnest('{pg_authid,pg_statistic}'::text[]) name
   WHERE has_any_column_privilege(roles.oid, name, 'SELECT')
)
SELECT json_build_array(kind, object) FROM findings ORDER BY kind, object
