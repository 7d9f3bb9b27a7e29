-- How did last week's lists do? Of each day's purchases, how many were in the list published before that day.
-- It shows foresight, not influence. The row with no day is the whole week.
SELECT day, sum(purchases) AS purchases, sum(listed_purchases) AS by_shoppers_with_a_list, sum(hits) AS hits,
    round(100 * sum(hits) / nullif(sum(listed_purchases), 0), 1) AS hit_percent
FROM nightfill.list_hits
WHERE day > (SELECT night.day FROM nightfill.night) - 7
GROUP BY ROLLUP (day)
HAVING count(*) > 0
ORDER BY day;
