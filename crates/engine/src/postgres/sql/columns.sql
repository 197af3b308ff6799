-- Each column of `tables`, with its type followed through domains and arrays to what it holds.
, bases AS (
  WITH RECURSIVE steps (oid, base, typmod, required, domains) AS (
    SELECT oid, typbasetype, typtypmod, typnotnull, ARRAY[oid] FROM pg_type WHERE typtype = 'd'
    UNION ALL
    SELECT s.oid, d.typbasetype, greatest(s.typmod, d.typtypmod), required OR d.typnotnull, domains || d.oid
    FROM steps s JOIN pg_type d ON d.oid = s.base AND d.typtype = 'd'
  )
  SELECT DISTINCT ON (oid) * FROM steps ORDER BY oid, cardinality(domains) DESC
), counters AS (
  SELECT DISTINCT ON (1, 2) * FROM (
    SELECT refobjid AS relation, refobjsubid AS place, objid AS counter FROM pg_depend
    WHERE classid = 'pg_class'::regclass AND deptype = 'i' AND refobjsubid > 0
    UNION ALL
    SELECT adrelid, adnum, refobjid FROM pg_attrdef d
    JOIN pg_depend ON classid = d.tableoid AND objid = d.oid AND refclassid = 'pg_class'::regclass
  ) used JOIN pg_sequence ON seqrelid = counter
)
SELECT c.oid, nspname, relname, attname, t.typcategory = 'S', attgenerated <> '',
       NOT (attnotnull OR coalesce(b.required, false)),
       pg_get_expr(adbin, adrelid),
       format_type(t.oid, greatest(atttypmod, b.typmod)),
       CASE item.typtype WHEN 'c' THEN 'record' ELSE item.typname END,
       CASE item.typtype
         WHEN 'c' THEN (SELECT relnatts FROM pg_class WHERE oid = item.typrelid)
         ELSE greatest(atttypmod, b.typmod, inner_base.typmod)
       END,
       CASE item.typtype
         WHEN 'e' THEN (SELECT json_agg(enumlabel ORDER BY enumsortorder) FROM pg_enum WHERE enumtypid = item.oid)
       END,
       t.typcategory = 'A', counter::regclass,
       CASE WHEN b.oid IS NOT NULL THEN
         (SELECT json_agg(ARRAY[conname::text, pg_get_expr(conbin, 0)] ORDER BY oid)
          FROM pg_constraint WHERE contypid = ANY (b.domains) AND contype = 'c')
       END
FROM tables c
JOIN pg_attribute ON attrelid = c.oid AND attnum > 0 AND NOT attisdropped
LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
LEFT JOIN counters ON (relation, place) = (attrelid, attnum)
LEFT JOIN bases b ON b.oid = atttypid
JOIN pg_type t ON t.oid = coalesce(b.base, atttypid)
LEFT JOIN bases inner_base ON inner_base.oid = t.typelem
JOIN pg_type item ON item.oid = CASE t.typcategory WHEN 'A' THEN coalesce(inner_base.base, t.typelem) ELSE t.oid END
ORDER BY c.oid, attnum
