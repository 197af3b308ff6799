//! The exceptions to the rule that a compiled function is harmless unless it is volatile.

/// Volatile, because their result varies, and yet they only read.
const ONLY_READ: &str = "
    array_sample array_shuffle clock_timestamp current_query gen_random_uuid random random_normal
    timeofday uuidv4 uuidv7 pg_sleep pg_sleep_for pg_sleep_until

    pg_database_size pg_indexes_size pg_relation_size pg_table_size pg_tablespace_size
    pg_total_relation_size pg_partition_ancestors pg_partition_tree pg_sequence_last_value
    pg_get_sequence_data lo_get pg_collation_actual_version pg_database_collation_actual_version

    pg_blocking_pids pg_safe_snapshot_blocking_pids pg_lock_status pg_prepared_xact
    pg_get_wait_events pg_jit_available pg_notification_queue_usage pg_stat_get_io
    pg_stat_get_backend_io pg_stat_get_backend_wal pg_control_checkpoint pg_control_init
    pg_control_recovery pg_control_system

    pg_current_wal_flush_lsn pg_current_wal_insert_lsn pg_current_wal_lsn pg_is_in_recovery
    pg_is_wal_replay_paused pg_get_wal_replay_pause_state pg_last_wal_receive_lsn
    pg_last_wal_replay_lsn pg_last_xact_replay_timestamp pg_last_committed_xact pg_xact_status
    txid_status pg_xact_commit_timestamp pg_xact_commit_timestamp_origin

    pg_stat_statements pg_stat_statements_info pg_buffercache_pages gen_random_bytes gen_salt
    normal_rand uuid_generate_v1 uuid_generate_v1mc uuid_generate_v4
";

/// Not volatile, and yet they use up a transaction id, or run SQL that is named in a string. The
/// last six come with the extensions `tablefunc` and `xml2`.
const DO_MORE: &str = "
    txid_current pg_current_xact_id table_to_xml table_to_xml_and_xmlschema schema_to_xml
    schema_to_xml_and_xmlschema database_to_xml database_to_xml_and_xmlschema
    crosstab crosstab2 crosstab3 crosstab4 connectby xpath_table
";

/// Named as the server's own functions are, and yet they tell of nothing but their arguments.
const OF_THEIR_ARGUMENTS: &str = "
    pg_typeof pg_column_size pg_size_pretty pg_size_bytes pg_collation_for pg_input_is_valid
    pg_input_error_info pg_sleep pg_sleep_for pg_sleep_until pg_backend_pid pg_client_encoding
";

pub(super) fn only_reads(name: &str) -> bool {
    ONLY_READ.split_ascii_whitespace().any(|listed| listed == name)
}

pub(super) fn does_more(name: &str) -> bool {
    DO_MORE.split_ascii_whitespace().any(|listed| listed == name)
}

/// Whether it reads the catalog, statistics, other sessions or large objects, which no view limits.
pub(super) fn tells_of_the_database(name: &str) -> bool {
    let is_of_its_arguments = OF_THEIR_ARGUMENTS.split_ascii_whitespace().any(|one| one == name);
    name.starts_with("pg_") && !is_of_its_arguments
        || ["lo_get", "obj_description", "col_description", "shobj_description"].contains(&name)
}

/// Whether it can set a caller's values, or run SQL that the guard does not see.
pub(crate) fn can_change_the_caller(name: &str) -> bool {
    let runs_sql = ["query_to_xml", "cursor_to_xml", "dblink", "ts_stat", "ts_rewrite", "crosstab"];
    runs_sql.iter().chain(&["set_config", "connectby", "xpath_table"]).any(|s| name.starts_with(s))
}
