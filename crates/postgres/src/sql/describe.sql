-- The structure of the relation $1, as far as it is made of columns that the role can read, or
-- else of those in $2.
WITH shown AS (
  SELECT * FROM pg_attribute
   WHERE attrelid = $1::oid AND attnum > 0 AND NOT attisdropped
     AND CASE WHEN $2::name[] = '{}' THEN has_column_privilege(attrelid, attnum, 'SELECT') ELSE attname = ANY ($2) END
), keys AS (
  SELECT k.*, ARRAY(SELECT attname FROM unnest(conkey) WITH ORDINALITY u(number, place)
                      JOIN shown ON attnum = number ORDER BY place) AS names
    FROM pg_constraint k
   WHERE conrelid = $1::oid AND conkey <@ ARRAY(SELECT attnum FROM shown)
), actions(code, action) AS (
  VALUES ('a', 'NO ACTION'), ('r', 'RESTRICT'), ('c', 'CASCADE'), ('n', 'SET NULL'), ('d', 'SET DEFAULT')
)
SELECT json_build_object(
  'columns', ARRAY(
    SELECT json_strip_nulls(json_build_object(
      'name', attname,
      'type', format_type(atttypid, atttypmod),
      'nullable', NOT attnotnull,
      'default', CASE WHEN attgenerated = '' THEN left(pg_get_expr(adbin, adrelid), 1000) END,
      'generated', CASE WHEN attgenerated = 's' THEN 'stored' WHEN attgenerated = 'v' THEN 'virtual'
                        WHEN attidentity <> '' THEN 'identity' END,
      'values', (SELECT json_agg(enumlabel ORDER BY enumsortorder) FROM pg_enum
                  WHERE enumtypid = atttypid HAVING count(*) <= 100),
      'comment', left(col_description(attrelid, attnum), 1000)))
      FROM shown LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum ORDER BY attnum),
  'primary_key', coalesce((SELECT names FROM keys WHERE contype = 'p'), '{}'),
  'foreign_keys', ARRAY(
    SELECT json_build_object(
      'columns', names,
      'table', confrelid::regclass::text,
      'references', ARRAY(SELECT attname FROM unnest(confkey) WITH ORDINALITY u(number, place)
                            JOIN pg_attribute ON attrelid = confrelid AND attnum = number ORDER BY place),
      'on_update', (SELECT action FROM actions WHERE code = confupdtype::text),
      'on_delete', (SELECT action FROM actions WHERE code = confdeltype::text))
      FROM keys WHERE contype = 'f' AND conparentid NOT IN (SELECT oid FROM keys) ORDER BY oid),
  'indexes', ARRAY(
    SELECT json_build_object(
      'name', relname,
      -- An expression has no name, and shows as null.
      'columns', ARRAY(SELECT attname FROM unnest(indkey) WITH ORDINALITY u(number, place)
                         LEFT JOIN shown ON attnum = number WHERE place <= indnkeyatts ORDER BY place),
      'unique', indisunique,
      'partial', indpred IS NOT NULL)
      FROM pg_index JOIN pg_class ON oid = indexrelid
     WHERE indrelid = $1::oid AND indkey::int2[] <@ (ARRAY(SELECT attnum FROM shown) || 0::int2)
     ORDER BY relname),
  'checks', ARRAY(SELECT left(pg_get_constraintdef(oid), 1000) FROM keys WHERE contype = 'c' ORDER BY oid),
  'definition', (SELECT left(pg_get_viewdef(oid, true), 100000) FROM pg_class
                  WHERE oid = $1::oid AND relkind IN ('v', 'm')))
