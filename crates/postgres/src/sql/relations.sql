-- Every table and view that is not built in, with what the current role can do to it, and where
-- its contents come from.
SELECT json_build_object(
  'oid', c.oid::int8,
  'schema', nspname,
  'name', relname,
  'is_table', relkind IN ('r', 'p'),
  'columns', ARRAY(
    SELECT json_build_object(
      'name', attname,
      'is_readable', EXISTS (SELECT FROM pg_roles r WHERE pg_has_role(r.oid, 'MEMBER')
                                AND has_column_privilege(r.oid, c.oid, attnum, 'SELECT')),
      'is_public', has_column_privilege('public', c.oid, attnum, 'SELECT'),
      -- The dependency is the column's up to version 14, and then its expression's.
      'computed_from', CASE WHEN attgenerated = '' THEN '{}' ELSE ARRAY(
        SELECT source.attname FROM pg_depend
          JOIN pg_attribute source ON source.attrelid = refobjid AND source.attnum = refobjsubid
         WHERE refclassid = 'pg_class'::regclass AND refobjid = c.oid
           AND (classid = 'pg_class'::regclass AND objid = c.oid AND objsubid = a.attnum
                OR classid = 'pg_attrdef'::regclass
                   AND objid = (SELECT oid FROM pg_attrdef WHERE adrelid = c.oid AND adnum = a.attnum))) END)
      FROM pg_attribute a WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped ORDER BY attnum),
  'parents', ARRAY(SELECT inhparent::int8 FROM pg_inherits WHERE inhrelid = c.oid),
  'reads', ARRAY(
    SELECT json_build_array(refobjid::int8, attname) FROM pg_rewrite w
      JOIN pg_depend ON classid = 'pg_rewrite'::regclass AND objid = w.oid
                    AND refclassid = 'pg_class'::regclass AND refobjid <> c.oid
      LEFT JOIN pg_attribute ON attrelid = refobjid AND attnum = refobjsubid
     WHERE ev_class = c.oid AND ev_type = '1'),
  -- A reference to a whole row records no dependency on its columns.
  'reads_whole_rows', EXISTS (SELECT FROM pg_rewrite WHERE ev_class = c.oid AND ev_type = '1'
                                 AND ev_action::text LIKE '%:varattno 0 %'),
  'stores_a_function', relkind = 'm' AND EXISTS (
    SELECT FROM pg_rewrite w
      JOIN pg_depend ON classid = 'pg_rewrite'::regclass AND objid = w.oid AND refclassid = 'pg_proc'::regclass
      JOIN pg_proc p ON p.oid = refobjid
     WHERE ev_class = c.oid AND provolatile <> 'i'),
  'runs_as_reader', EXISTS (SELECT FROM pg_options_to_table(reloptions)
                             WHERE CASE option_name WHEN 'security_invoker' THEN option_value::boolean END),
  'has_row_security', relrowsecurity,
  'obeys_row_security', row_security_active(c.oid),
  'commands', concat('r', CASE WHEN has_any_column_privilege(c.oid, 'INSERT') THEN 'a' END,
                          CASE WHEN has_any_column_privilege(c.oid, 'UPDATE') THEN 'w' END,
                          CASE WHEN has_table_privilege(c.oid, 'DELETE') THEN 'd' END),
  'policies', ARRAY(
    SELECT json_build_object(
      'command', polcmd,
      'is_permissive', polpermissive,
      'conditions', array_remove(ARRAY[pg_get_expr(polqual, c.oid), pg_get_expr(polwithcheck, c.oid)], NULL))
      FROM pg_policy
     WHERE polrelid = c.oid
       AND EXISTS (SELECT FROM unnest(polroles) role
                    WHERE CASE role WHEN 0 THEN true ELSE pg_has_role(role, 'USAGE') END)),
  'sequences', ARRAY(
    SELECT objid::regclass::text FROM pg_depend JOIN pg_class s ON s.oid = objid AND s.relkind = 'S'
     WHERE classid = 'pg_class'::regclass AND refclassid = 'pg_class'::regclass
       AND refobjid = c.oid AND deptype = 'a'))
  FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
 WHERE c.oid >= 16384 AND relkind IN ('r', 'p', 'v', 'm', 'f') AND relpersistence <> 't'
 ORDER BY nspname, relname
