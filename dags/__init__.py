"""The Airflow DAGs. They only wire the steps of nightfill.jobs together."""
