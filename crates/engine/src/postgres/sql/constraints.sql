-- What can refuse a row of `tables`: its table, kind, name and SQL, and for a key its columns,
-- its parent and the parent's columns. What a partition has counts as its root's.
, members AS (
  SELECT oid AS root, oid AS member FROM tables
  UNION ALL
  SELECT t.oid, relid FROM tables t, pg_partition_tree(t.oid) WHERE relkind = 'p' AND level > 0
)
SELECT * FROM (
  SELECT root, CASE WHEN member = root OR contype = 'f' THEN contype::text ELSE 'x' END, conname::text,
         coalesce(pg_get_expr(conbin, conrelid), pg_get_constraintdef(k.oid)),
         (SELECT json_agg(attname ORDER BY array_position(conkey, attnum)) FROM pg_attribute
          WHERE attrelid = conrelid AND attnum = ANY (conkey) AND contype IN ('p', 'f'))::text,
         nspname::text, relname::text,
         (SELECT json_agg(attname ORDER BY array_position(confkey, attnum)) FROM pg_attribute
          WHERE attrelid = confrelid AND attnum = ANY (confkey))::text
  FROM members JOIN pg_constraint k ON conrelid = member AND contype IN ('p', 'f', 'c', 'u', 'x')
  LEFT JOIN pg_class parent ON parent.oid = confrelid
  LEFT JOIN pg_namespace n ON n.oid = parent.relnamespace
  WHERE parent.relispartition IS NOT TRUE
  ORDER BY k.oid
) declared
UNION ALL
SELECT root, 'u', relname, substring(pg_get_indexdef(indexrelid) FROM ' USING .*'), NULL, NULL, NULL, NULL
FROM members JOIN pg_index ON indrelid = member AND indisunique AND NOT indisprimary
JOIN pg_class i ON i.oid = indexrelid
UNION ALL
SELECT root, 't', tgname, prosrc, NULL, NULL, NULL, NULL
FROM tables t JOIN members ON member = t.oid
JOIN pg_trigger ON tgrelid = t.oid AND NOT tgisinternal AND tgtype & 4 > 0
JOIN pg_proc p ON p.oid = tgfoid
UNION ALL
-- A row must belong to some partition.
SELECT t.oid, 'c', '', string_agg(coalesce(pg_get_partition_constraintdef(relid), 'true'), ' OR ' ORDER BY relid),
       NULL, NULL, NULL, NULL
FROM tables t, pg_partition_tree(t.oid) WHERE relkind = 'p' AND isleaf GROUP BY t.oid
