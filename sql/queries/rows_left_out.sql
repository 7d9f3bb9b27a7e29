-- Why were rows left out of each file?
SELECT path, 'filtered' AS outcome, key AS reason, value::bigint AS row_count
FROM nightfill.files, jsonb_each_text(filtered_by_reason)
UNION ALL
SELECT path, 'rejected', reason, count(*)
FROM nightfill.rejected_rows
GROUP BY path, reason
ORDER BY path, row_count DESC;
