  role_id oid := (SELECT oid FROM pg_roles WHERE rolname = role_name);
  item record;
BEGIN
  -- A role that someone else made keeps what it has.
  IF role_name = 'mcp_reader' OR shobj_description(role_id, 'pg_authid') = role_mark THEN
    FOR item IN SELECT DISTINCT objid::regclass AS name FROM pg_shdepend
                 WHERE refobjid = role_id AND deptype = 'a' AND classid = 'pg_class'::regclass
                   AND dbid = (SELECT oid FROM pg_database WHERE datname = current_database()) LOOP
      EXECUTE format('REVOKE ALL ON %s FROM %I', item.name, role_name);
    END LOOP;
    -- The first release held the role by row security, and turned that on where it added all_rows.
    FOR item IN SELECT polrelid::regclass AS name FROM pg_policy
                 WHERE polname = 'mcp_reader_only' AND polroles = ARRAY[role_id] LOOP
      EXECUTE format('DROP POLICY mcp_reader_only ON %1$s; DROP POLICY IF EXISTS mcp_reader_may ON %1$s', item.name);
      IF ARRAY(SELECT polname::text || pg_get_expr(polqual, polrelid) FROM pg_policy WHERE polrelid = item.name) = '{all_rowstrue}' THEN
        EXECUTE format('DROP POLICY all_rows ON %1$s; ALTER TABLE %1$s DISABLE ROW LEVEL SECURITY', item.name);
      END IF;
    END LOOP;
  END IF;
  FOR item IN SELECT nspname AS name FROM pg_namespace WHERE obj_description(oid, 'pg_namespace') = views_mark LOOP
    EXECUTE format('DROP SCHEMA %I CASCADE', item.name);
  END LOOP;
END
