-- For one transaction, not the session, which a connection pooler would pass on to other clients.
-- A server's limits are meant for queries. A publish may load for minutes, and reads the lake in between.
SET LOCAL statement_timeout = 0;
SET LOCAL idle_in_transaction_session_timeout = 0;
SELECT set_config('transaction_timeout', '0', true) WHERE current_setting('server_version_num')::int >= 170000;
SET LOCAL search_path = nightfill_data;
SET LOCAL TIME ZONE 'UTC';
-- These end, within two minutes, the transaction of a writer whose machine has died.
SET LOCAL tcp_keepalives_idle = 60;
SET LOCAL tcp_keepalives_interval = 10;
SET LOCAL tcp_keepalives_count = 6;
