-- Every table and view that is not built in, and where its contents come from. It is the same for
-- every role.
SELECT json_build_object(
  'oid', c.oid::int8,
  'namespace', nspname,
  'namespace_comment', left(space.description, 200),
  'name', relname,
  'kind', relkind,
  'is_partition', relispartition,
  'comment', CASE WHEN space.description LIKE 'blastradius %' THEN obj_description(c.oid, 'pg_class') END,
  'columns', ARRAY(
    SELECT json_build_object(
      'name', attname,
      'declared_type', format_type(atttypid, atttypmod),
      'not_null', attnotnull,
      -- The dependency is the column's up to version 14, and then its expression's.
      'computed_from', CASE WHEN attgenerated = '' THEN '{}' ELSE ARRAY(
        SELECT source.attname FROM pg_depend
          JOIN pg_attribute source ON source.attrelid = refobjid AND source.attnum = refobjsubid
         WHERE refclassid = 'pg_class'::regclass AND refobjid = c.oid AND refobjsubid <> a.attnum
           AND (classid = 'pg_class'::regclass AND objid = c.oid AND objsubid = a.attnum
                OR classid = 'pg_attrdef'::regclass
                   AND objid = (SELECT oid FROM pg_attrdef WHERE adrelid = c.oid AND adnum = a.attnum))) END)
      FROM pg_attribute a WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped ORDER BY attnum),
  'keys', ARRAY(
    SELECT json_build_object(
      'columns', ARRAY(SELECT (SELECT attname FROM pg_attribute WHERE attrelid = conrelid AND attnum = number)
                         FROM unnest(conkey) WITH ORDINALITY u(number, place) ORDER BY place),
      'parent', (SELECT json_build_array((SELECT nspname FROM pg_namespace WHERE oid = p.relnamespace), p.relname)
                   FROM pg_class p WHERE p.oid = confrelid),
      'parent_columns', ARRAY(SELECT (SELECT attname FROM pg_attribute WHERE attrelid = confrelid AND attnum = number)
                                FROM unnest(confkey) WITH ORDINALITY u(number, place) ORDER BY place))
      FROM pg_constraint WHERE conrelid = c.oid AND contype IN ('p', 'f') AND conparentid = 0 ORDER BY conname),
  'parents', ARRAY(SELECT inhparent::int8 FROM pg_inherits WHERE inhrelid = c.oid),
  'reads', ARRAY(
    SELECT json_build_array(refobjid::int8,
                            (SELECT attname FROM pg_attribute WHERE attrelid = refobjid AND attnum = refobjsubid))
      FROM pg_depend
     WHERE classid = 'pg_rewrite'::regclass AND objid = w.oid
       AND refclassid = 'pg_class'::regclass AND refobjid <> c.oid),
  -- Neither a whole row nor what is built in leaves a dependency.
  'reads_whole_rows', coalesce(ev_action::text LIKE '%:varattno 0 %', false),
  'calls_functions', CASE WHEN w.oid IS NULL OR space.description LIKE 'blastradius %' THEN false ELSE EXISTS (
      SELECT FROM pg_depend JOIN pg_proc p ON p.oid = refobjid
       WHERE classid = 'pg_rewrite'::regclass AND objid = w.oid AND refclassid = 'pg_proc'::regclass
         AND (provolatile <> 'i' OR prolang NOT IN (12, 13)) AND prokind <> 'a'
      UNION ALL
      SELECT FROM pg_depend JOIN pg_operator o ON o.oid = refobjid JOIN pg_proc p ON p.oid = oprcode
       WHERE classid = 'pg_rewrite'::regclass AND objid = w.oid AND refclassid = 'pg_operator'::regclass
         AND prolang NOT IN (12, 13))
    OR pg_get_viewdef(c.oid) ~ '\m(\w+_to_xml\w*|ts_stat|ts_rewrite|lo_get|pg_stat\w*|pg_read_\w+)\M' END,
  'reads_the_catalog', coalesce(ev_action::text ~ ':relid (\d{1,4}|1[0-5]\d{3}) ', false),
  'definition', CASE WHEN relkind = 'v' AND space.description LIKE 'blastradius %' IS NOT TRUE THEN pg_get_viewdef(c.oid) END,
  'sequences', ARRAY(
    SELECT refobjid::regclass::text FROM pg_attrdef d,
           LATERAL (SELECT refobjid FROM pg_depend
                     WHERE classid = 'pg_attrdef'::regclass AND objid = d.oid AND refclassid = 'pg_class'::regclass
                    OFFSET 0) used
     WHERE adrelid = c.oid AND (SELECT relkind FROM pg_class WHERE oid = refobjid) = 'S'),
  'is_barrier', coalesce('security_barrier=true' = ANY (reloptions), false),
  'owner', relowner::int8,
  'has_row_security', relrowsecurity,
  -- The owners of views who see past it.
  'exempt', CASE WHEN relrowsecurity THEN ARRAY(
    SELECT r.oid::int8 FROM pg_roles r
     WHERE rolsuper OR rolbypassrls OR NOT relforcerowsecurity AND pg_has_role(r.oid, relowner, 'USAGE')) ELSE '{}' END,
  'has_triggers', relhastriggers AND EXISTS (SELECT FROM pg_trigger WHERE tgrelid = c.oid AND NOT tgisinternal OFFSET 0))
  FROM pg_class c
  JOIN pg_namespace n ON n.oid = relnamespace
  LEFT JOIN pg_description space ON space.objoid = n.oid AND space.classoid = 'pg_namespace'::regclass
  LEFT JOIN pg_rewrite w ON ev_class = c.oid AND ev_type = '1'
 WHERE c.oid >= 16384 AND relkind IN ('r', 'p', 'v', 'm', 'f') AND relpersistence <> 't'
 ORDER BY nspname, relname
