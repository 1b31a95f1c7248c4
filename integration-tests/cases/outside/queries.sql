-- What Grafana's macros and its query builder expand to.
SELECT floor(extract(epoch from "time")/3600)*3600 AS "time", node_id AS metric, avg(moisture) FROM readings WHERE "time" BETWEEN '2025-03-29T06:00:00.5Z' AND '2025-03-30T06:00:00Z' GROUP BY 1, 2 ORDER BY 1, 2
SELECT extract(epoch from time) AS "time", moisture FROM readings WHERE node_id = 'north-2' ORDER BY 1
SELECT "time" AS "time", moisture FROM readings WHERE "time" >= '2025-10-26T00:00:00Z' AND node_id IN ('north-1','north-2') ORDER BY 1, 2 LIMIT 50
SELECT count(*) FROM readings WHERE extract(epoch FROM time) >= 1743292800 AND time <= to_timestamp(1761440400)
SELECT date_bin('15 minutes', time, '2025-01-01') AS "time", max(moisture) FROM readings GROUP BY 1 ORDER BY 1
SELECT date_bin(interval '1 day', time, timestamptz '2025-01-01 06:00'), count(*) FROM readings GROUP BY 1 ORDER BY 1
SELECT to_timestamp(floor(extract(epoch FROM time) / 21600) * 21600) AS "time", min(moisture) FROM readings GROUP BY 1 ORDER BY 1
SELECT (extract(epoch FROM time) * 1000)::bigint AS ms FROM readings WHERE node_id = 'north-2' ORDER BY 1
SELECT DISTINCT node_id AS __text, node_id AS __value FROM readings ORDER BY 1
SELECT DISTINCT ON (node_id) node_id, time, moisture FROM readings ORDER BY node_id, time DESC
SELECT * FROM readings ORDER BY time DESC, node_id LIMIT 3 OFFSET 2

-- Zones.
SELECT time, time AT TIME ZONE 'Europe/Berlin', time AT TIME ZONE 'utc', timezone('America/New_York', time) FROM readings ORDER BY 1
SELECT (time AT TIME ZONE 'UTC') AT TIME ZONE 'Europe/Berlin', time AT TIME ZONE '+02', time AT TIME ZONE 'UTC-5:30' FROM readings ORDER BY time
SELECT (time AT TIME ZONE 'Europe/Berlin')::date AS day, avg(moisture) FROM readings GROUP BY day ORDER BY day
SELECT date_trunc('day', time AT TIME ZONE 'Asia/Kolkata') AT TIME ZONE 'Asia/Kolkata', count(*) FROM readings GROUP BY 1 ORDER BY 1
SELECT extract(hour FROM time AT TIME ZONE 'America/Los_Angeles') AS hour, count(*) FROM readings GROUP BY 1 ORDER BY 1
SELECT timestamp '2025-10-26 02:30' AT TIME ZONE 'Europe/Berlin', timestamp '2025-03-30 02:30' AT TIME ZONE 'Europe/Berlin', date '2025-07-01' AT TIME ZONE 'Asia/Tokyo'
SELECT time::date, time::timestamp, time::time, time::text, date(time), time::timestamp(0) FROM readings ORDER BY readings.time
SELECT time::date, count(*) FROM readings GROUP BY 1 ORDER BY time
SELECT '2025-07-01'::timestamptz, '2025-07-01 06:00'::timestamptz, '2025-07-01 06:00:01.25+0530'::timestamptz, '2025-07-01 06:00+02'::timestamp, '2025-07-01 23:00-08'::date, timestamptz '2025-07-01 06:00 Asia/Tokyo'
SELECT count(*) FROM readings WHERE time >= '2025-03-30' AND time < '2025-10-26 02:30'
SELECT count(*) FROM readings WHERE time >= date '2025-03-30' AND time < timestamp '2025-10-26 02:30:00'
SELECT count(*) FROM readings WHERE time BETWEEN date '2025-03-29' AND date '2025-03-30' OR time::date = '2025-10-26'
SELECT count(*) FROM readings WHERE time IN ('2025-03-29 12:00', '2025-03-30 12:00:00+00')
SELECT coalesce(min(time), timestamptz '2020-01-01'), greatest(min(time), '2025-06-01'), CASE WHEN count(*) < 0 THEN max(time) ELSE '2025-06-01' END FROM readings
SELECT current_date = now()::date, localtimestamp = now()::timestamp, current_date - (now() AT TIME ZONE current_setting('TimeZone'))::date, now() = current_timestamp
SELECT count(*) FROM readings WHERE time > now() - interval '7 days' OR time >= current_date - 30
SHOW timezone

-- Parts of times.
SELECT date_trunc('minute', time), date_trunc('hour', time), date_trunc('day', time), date_trunc('WEEK', time), date_trunc('month', time), date_trunc('quarter', time), date_trunc('year', time), date_trunc('day', time, 'Asia/Tokyo') FROM readings ORDER BY time
SELECT date_trunc('month', date '2025-07-15'), date_trunc('hour', timestamp '1969-07-20 20:17:40')
SELECT extract(year FROM time), extract(month FROM time), extract(day FROM time), extract(hour FROM time), extract(minute FROM time), extract(second FROM time), extract(milliseconds FROM time) FROM readings ORDER BY time
SELECT extract(dow FROM time), extract(isodow FROM time), extract(doy FROM time), extract(week FROM time), extract(isoyear FROM time), extract(quarter FROM time), extract(timezone FROM time), date_part('epoch', time) FROM readings ORDER BY time
SELECT extract(hour FROM time) / 6, floor(extract(hour FROM time) / 6), extract(minute FROM time)::int / 7, date_part('month', time) / 4 FROM readings ORDER BY time
SELECT extract(epoch FROM date '2025-03-30'), extract(epoch FROM timestamp '2025-03-30 06:00'), extract('week' FROM date '2024-12-30')
SELECT to_char(time, 'YYYY-MM-DD'), to_char(time, 'yyyy-mm-dd"T"hh24:mi:ss.ms TZ OF'), to_char(time, 'Dy, DD Mon YY HH12:MI am'), to_char(time, 'Day Month DAY mon'), to_char(time, 'FMDay, FMDD. FMMonth FMHH24 FMMS'), to_char(time, 'IYYY-IW-ID Q WW W D DDD SSSS US') FROM readings ORDER BY time
SELECT to_char(time AT TIME ZONE 'Europe/Berlin', 'YYYY-MM-DD HH24:00') AS hour, count(*) FROM readings GROUP BY 1 ORDER BY 1
SELECT to_char(date '2025-01-05', 'DD.MM.YYYY HH24'), to_char(NULL::timestamptz, 'YYYY')
SELECT to_date('05.01.2025', 'DD.MM.YYYY'), to_timestamp('2025-07-01 06:30', 'YYYY-MM-DD HH24:MI'), to_timestamp(1743292800.25), make_date(2025, 3, 30)

-- Intervals.
SELECT time + interval '1 day', time - interval '24 hours', time + interval '1 month 2 days 90 minutes', time + '1 week', time - '5m'::interval FROM readings ORDER BY time
SELECT time - lag(time) OVER (ORDER BY time) AS gap FROM readings WHERE node_id = 'north-2' ORDER BY time
SELECT node_id, max(time) - min(time), min(time) - max(time), (max(time) - min(time))::text, extract(epoch FROM max(time) - min(time)) / 3600, extract(day FROM max(time) - min(time)), extract(hour FROM max(time) - min(time)) FROM readings GROUP BY 1 ORDER BY 1
SELECT count(*) FILTER (WHERE time - timestamptz '2025-03-29' > interval '1 day'), count(*) FILTER (WHERE time - timestamptz '2025-03-29' < '36 hours'), count(*) FILTER (WHERE time - date '2025-03-29' BETWEEN interval '20 hours' AND interval '1 day') FROM readings
SELECT interval '1 day' = interval '24 hours', interval '1 month' > interval '31 days', interval '1 year 2 months', interval '-1 day 2 hours', interval '90 minutes', '90'::interval, interval '3' day
SELECT 3 * interval '1 hour', interval '1 day' * 1.5, interval '1 month' / 4, interval '49 days' / 49, extract(epoch FROM interval '1 year 1 month 1 day')
SELECT date '2025-03-30' + 1, date '2025-03-30' - date '2025-01-01', date '2025-03-30' + interval '6 hours', date '2025-01-31' + interval '1 month', timestamp '2025-03-30' - interval '1 second'
SELECT time, avg(moisture) OVER (ORDER BY time RANGE BETWEEN interval '3 hours' PRECEDING AND CURRENT ROW) FROM readings WHERE node_id = 'north-1' ORDER BY time

-- Numbers.
SELECT moisture::float, moisture::real, (moisture * 100)::int, (moisture * -100)::bigint, moisture::numeric, moisture::numeric(4, 2), moisture::text, (moisture / 3)::text FROM readings ORDER BY time, node_id
SELECT 0.1::float, CAST(1 AS float) / 3, 2.5::int, 3.5::int, (-2.5)::int, 2.5::float::int, 2.7::smallint, 1.005::numeric(5, 2), '12'::int, '1.5'::float, true::int, 1e-7::float::text, 1e20::float::text
SELECT round(moisture::numeric, 2), round(moisture::numeric, 2)::text, round(moisture * 100), round(moisture::numeric * 100), trunc(moisture::numeric, 2), floor(moisture::numeric * 100), ceil(moisture * 10) FROM readings ORDER BY time, node_id
SELECT round(2.5), round(2.5::float), round(-0.4), round(1234.5, -2), round(5 / 2.0), round(7), trunc(-2.7), ceiling(1.2), floor(-1.2), sign(-3.5), abs(-2), 0.1 + 0.2 = 0.3
SELECT 7 / 2, -7 / 2, 7 % 3, -7 % 3, mod(7, 3), 7.0 / 2, 7 / 2.0, 7.5 % 2, 1 / 3::numeric, 2 ^ 10, 2 ^ -1, power(2, 3) / 3, sqrt(2), exp(1), ln(10), log(100), log(2, 8), -2 ^ 2
SELECT node_id, round(avg(moisture)::numeric, 3), round(100.0 * count(*) FILTER (WHERE moisture < 0.25) / count(*), 1), sum(CASE WHEN moisture < 0.25 THEN 1 ELSE 0 END) * 100 / count(*) FROM readings GROUP BY 1 ORDER BY 1
SELECT sum(n) / count(*), avg(n), sum(n) / 7, max(n) / 7, avg(mean), sum(mean) / 7, round(avg(n))::int FROM (SELECT count(*) AS n, round(avg(moisture)::numeric, 2) AS mean FROM readings GROUP BY node_id) counts
WITH scaled AS (SELECT moisture * 100 AS percent, moisture::numeric * 100 AS exact FROM readings) SELECT sum(round(percent)), sum(round(exact)), sum(percent::int), avg(exact::int) FROM scaled
SELECT count(*), count(depth_cm), count(DISTINCT node_id), sum(moisture), stddev(moisture), stddev_pop(moisture), variance(moisture), var_pop(moisture), corr(moisture, depth_cm), regr_slope(moisture, depth_cm), bool_and(trusted), bool_or(moisture > 0.3) FROM readings
SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY value), percentile_cont(0.333) WITHIN GROUP (ORDER BY value), percentile_cont(0.9) WITHIN GROUP (ORDER BY value DESC) FROM samples
SELECT node_id, percentile_cont(0.37) WITHIN GROUP (ORDER BY moisture) FILTER (WHERE depth_cm > 5) FROM readings GROUP BY 1 ORDER BY 1
SELECT sum(moisture), avg(moisture), count(*), max(time), string_agg(node_id, ','), array_agg(moisture) FROM readings WHERE false
SELECT to_char(moisture * 100, '990.0'), to_char(moisture::numeric, 'FM0.00'), to_char(-moisture, '9.999'), to_char(moisture * 1e5, 'FM999,999'), to_char(moisture * 100, 'FM999.99%'), to_char(moisture * 10, '000') FROM readings ORDER BY time, node_id
SELECT to_char(0, '999'), to_char(0, '9.99'), to_char(0, 'FM9.99'), to_char(0.5, 'FM9.99'), to_char(12, '9,999'), to_char(-12, '0,999'), to_char(1, 'FM9.90'), to_char(0.4, '9')
SELECT floor(moisture / 0.02) * 0.02 AS bin, count(*) FROM readings GROUP BY 1 ORDER BY 1
SELECT moisture / nullif(depth_cm - 10, 0), CASE WHEN depth_cm <> 10 THEN 1 / (depth_cm - 10) END, coalesce(depth_cm, 0), greatest(depth_cm, 20), least(depth_cm, 20) FROM readings ORDER BY time, node_id

-- Windows, joins and sets.
SELECT row_number() OVER w / 2, rank() OVER (ORDER BY moisture) - 5, dense_rank() OVER (ORDER BY moisture), ntile(7) OVER w, percent_rank() OVER (ORDER BY moisture), cume_dist() OVER (ORDER BY moisture) FROM readings WINDOW w AS (ORDER BY time, node_id) ORDER BY time, node_id
SELECT moisture - lag(moisture) OVER w, lead(moisture, 2, 0) OVER w, first_value(moisture) OVER w, last_value(moisture) OVER w, sum(moisture) OVER w, avg(moisture) OVER (w ROWS 3 PRECEDING) FROM readings WINDOW w AS (PARTITION BY node_id ORDER BY time) ORDER BY node_id, time
SELECT node_id, depth_cm, count(*) FROM readings GROUP BY ROLLUP (node_id, depth_cm) HAVING count(*) > 40 ORDER BY 1, 2 DESC
SELECT a.time, b.time, a.moisture - b.moisture FROM readings a LEFT JOIN readings b ON a.time = b.time AND b.node_id = 'South' WHERE a.node_id = 'north-1' ORDER BY 1
SELECT node_id, time FROM readings r WHERE moisture = (SELECT max(moisture) FROM readings WHERE node_id = r.node_id) AND EXISTS (SELECT 1 FROM samples WHERE value > 100) ORDER BY 1, 2
SELECT node_id, (SELECT count(*) FROM samples WHERE sample_id = r.node_id) FROM (SELECT DISTINCT node_id FROM readings) r ORDER BY 1
SELECT count(*) FROM readings WHERE depth_cm NOT IN (SELECT depth_cm FROM readings WHERE node_id <> 'north-1')
SELECT node_id, depth_cm FROM readings UNION SELECT sample_id, 1 FROM samples EXCEPT SELECT 'A1', 1 ORDER BY 1
SELECT * FROM (VALUES (1, 'a', 2.5), (2, NULL, 3)) AS given (number, word, amount) ORDER BY 1
WITH RECURSIVE up AS (SELECT 1 AS n UNION ALL SELECT n + 1 FROM up WHERE n < 5) SELECT sum(n) FROM up
SELECT sum(n) FROM generate_series(1, 10, 3) AS series (n)

-- The order of a subquery.
SELECT * FROM (SELECT time, node_id FROM readings ORDER BY time DESC, node_id) sorted LIMIT 3
WITH counts AS (SELECT node_id, count(*) AS n FROM readings GROUP BY 1 ORDER BY 2) SELECT * FROM counts

-- A name that is both a result's and a table's.
SELECT -moisture AS moisture FROM readings ORDER BY moisture + 0 LIMIT 1
SELECT node_id, avg(moisture) AS moisture FROM readings GROUP BY 1 ORDER BY max(moisture), moisture DESC

-- Text and arrays.
SELECT node_id || ': ' || moisture || ' at ' || time, concat(node_id, depth_cm, trusted, time), concat_ws(', ', node_id, depth_cm, 1.5), 'deep ' || depth_cm, trusted::text FROM readings ORDER BY time, node_id LIMIT 9
SELECT DISTINCT upper(node_id), lower(node_id), initcap(node_id), length(node_id), left(node_id, -2), right(node_id, 3), substring(node_id FROM 2 FOR 3), substr(node_id, 0, 3), split_part(node_id, '-', 2), position('th' IN node_id), replace(node_id, '-', '_'), lpad(node_id, 6, '*'), trim(both 'nS' FROM node_id), node_id::varchar(3) FROM readings ORDER BY 1
SELECT DISTINCT node_id LIKE 'north-_', node_id ILIKE 's%', node_id ~ '^n.*\d$', node_id !~* 'SOUTH', regexp_replace(node_id, '([a-z]+)-(\d)', '\2 \1'), regexp_replace(node_id, 'o|h', '', 'g'), node_id = ANY (ARRAY['South', 'x']), node_id = ANY ('{north-1,north-2}'::text[]) FROM readings ORDER BY 5
SELECT string_agg(DISTINCT property, ', ' ORDER BY property) FROM samples
SELECT array_agg(value ORDER BY value), (array_agg(sample_id ORDER BY value DESC))[1], cardinality(array_agg(value)) / 2, array_to_string(array_agg(sample_id ORDER BY value), '/') FROM samples
SELECT NULL = NULL, NULL IS NOT DISTINCT FROM NULL, 1 IN (2, NULL), 'a' || NULL, 'yes'::bool, 1, 1, 'it''s', E'a\tb'

-- These may be refused.
SELECT time AT TIME ZONE 'CET', time AT TIME ZONE 'EST' FROM readings ORDER BY time
SELECT time AT TIME ZONE 'Mars/Olympus' FROM readings
SELECT to_char(max(time), '%Y-%m-%d') FROM readings
SELECT to_char(max(time), 'YYYY-MM-DDTHH24') FROM readings
SELECT to_char(max(time), 'DDth "of" RM, CC') FROM readings
SELECT to_char(max(time) - min(time), 'DD HH24:MI') FROM readings
SELECT to_char(1234.5, '99.9'), to_char(12, 'S999'), to_char(12, 'RN')
SELECT to_date('5 Jan 25', 'DD Mon YY')
SELECT '01/02/2025'::date, '01-02-03'::date
SELECT 'today'::date = current_date
SELECT '01:30:00'::interval, interval '1 day 02:00', interval 'P1DT2H'
SELECT interval '1.5' day
SELECT interval '1.5 months', interval '1.5 years', interval '2 w'
SELECT age(max(time), min(time)) FROM readings
SELECT extract(century FROM max(time)), extract(julian FROM max(time)) FROM readings
SELECT extract(hour FROM max(time)::time) FROM readings
SELECT max(time)::time + interval '20 hours' FROM readings
SELECT max(time)::date + time '06:00' FROM readings
SELECT time, count(*) OVER (ORDER BY time RANGE '1 day' PRECEDING) FROM readings WHERE node_id = 'north-1' ORDER BY time
SELECT * FROM generate_series(timestamptz '2025-03-29', timestamptz '2025-04-01', interval '1 day') AS days (day)
SELECT * FROM generate_series(date '2025-03-29', date '2025-04-01', interval '1 day') AS days (day)
SELECT day FROM generate_series('2025-03-29'::timestamp, '2025-04-01'::timestamp, '1 day'::interval) day
SELECT generate_series(1, 3)
SELECT avg(gap), sum(gap) = interval '1 day', max(gap) FROM (SELECT time - lag(time) OVER (ORDER BY time) AS gap FROM readings WHERE node_id = 'north-1' AND time < '2025-04-01') gaps
SELECT span FROM (VALUES (interval '1 day'), (interval '30 hours'), (interval '20 hours')) AS spans (span) ORDER BY 1
SELECT greatest(interval '1 day', interval '30 hours')
SELECT 1 / 0
SELECT 1.0 / 0
SELECT max(moisture / (depth_cm - 10)) FROM readings
SELECT ln(0)
SELECT sqrt(-1)
SELECT 9223372036854775807 + 1
SELECT 100000::int * 100000::int
SELECT 3e9::int
SELECT '1.5'::int
SELECT 123.456::numeric(4, 2)
SELECT 5 # 3, 5 & 3, 1 << 4, @ -5, |/ 16
SELECT width_bucket(0.25, 0, 1, 10), div(7, 2), gcd(4, 6), cbrt(27)
SELECT mode() WITHIN GROUP (ORDER BY moisture), percentile_disc(0.5) WITHIN GROUP (ORDER BY moisture) FROM readings
SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY n) FROM generate_series(1, 4) AS series (n)
SELECT stddev(moisture), var_samp(moisture), corr(moisture, depth_cm) FROM (SELECT * FROM readings ORDER BY time, node_id LIMIT 1) one
SELECT count(*) FROM readings WHERE node_id SIMILAR TO 'north-%'
SELECT substring(node_id FROM '[0-9]+') FROM readings ORDER BY 1 LIMIT 1
SELECT regexp_match('north-12', '(\w+)-(\d+)'), regexp_replace('a.b', '\.', '\&\&'), regexp_replace('a b', '\mb', '$1')
SELECT 'a b' ~ 'a\b', 'a$' LIKE 'a$', 'a_b' LIKE 'a\_b', 'a%' LIKE 'a!%' ESCAPE '!'
SELECT 'ab'::char(4), 'ab'::char, format('%s-%s', 1, 'a'), md5('a')
SELECT ARRAY[1.5, 2]::text, ARRAY[1, 2] || 3
SELECT array_length(ARRAY[]::int[], 1), (ARRAY[1, 2, 3])[-1], (ARRAY[1, 2, 3])[2:3], ARRAY[1.5, 2.5]::int[]
SELECT 1 = ANY (ARRAY[2, NULL]), 1 <> ALL (ARRAY[2, 3]), 3 > ALL (ARRAY[1, NULL])
SELECT count(*) FROM readings WHERE depth_cm IS DISTINCT FROM 10 AND trusted
SELECT count(*) FROM readings WHERE (node_id, depth_cm) IN (('north-1', 10), ('South', NULL))
SELECT count(*) FROM readings WHERE (node_id, moisture) > ('north-1', 0.25)
SELECT count(*) FROM (SELECT node_id FROM readings EXCEPT ALL SELECT 'South') rest
SELECT count(*) FROM (SELECT node_id FROM readings INTERSECT ALL SELECT 'South') common
SELECT count(*) FROM readings TABLESAMPLE BERNOULLI (0)
SELECT time FROM readings ORDER BY time FETCH FIRST 2 ROWS ONLY
SELECT (SELECT moisture FROM readings)
SELECT node_id, newest.time FROM (SELECT DISTINCT node_id FROM readings) nodes, LATERAL (SELECT time FROM readings r WHERE r.node_id = nodes.node_id ORDER BY time DESC LIMIT 1) newest ORDER BY 1
SELECT count(*) FROM readings WHERE moisture > '0.25' AND depth_cm < '9'
SELECT pg_typeof(1.5), json_build_object('a', 1)
SELECT min(time) FROM readings UNION ALL SELECT date '2025-07-01' ORDER BY 1
SELECT coalesce(min(time), '2020-01-01') FROM readings
SELECT CASE WHEN count(*) > 0 THEN max(time) ELSE date '2020-01-01' END FROM readings
SELECT count(*) FROM readings WHERE node_id = ANY ('{north-1,north-2}')
SELECT array_length(ARRAY[]::int[], 1), (ARRAY[1, 2, 3])[2:3], (ARRAY[1, 2, 3])[0]
SELECT ARRAY[1.5, 2.5]::int[]
SELECT (ARRAY[1, 2, 3])[-1]
SELECT count(*) FROM generate_series(current_date - 6, current_date, '1 day'::interval)
SELECT node_id, count(*) FILTER (WHERE moisture > 0.25) OVER (PARTITION BY node_id ORDER BY time) FROM readings ORDER BY 1, time
SELECT sum(moisture) OVER b FROM readings WINDOW a AS (PARTITION BY node_id), b AS (a ORDER BY time) ORDER BY node_id, time
SELECT * FROM (SELECT DISTINCT node_id FROM readings) a FULL JOIN (SELECT sample_id AS node_id, value FROM samples) b USING (node_id) ORDER BY 1, 2
SELECT node_id FROM (SELECT DISTINCT node_id FROM readings) a RIGHT JOIN (SELECT sample_id AS node_id FROM samples) b USING (node_id) ORDER BY 1
SELECT count(DISTINCT (node_id, depth_cm)), count(DISTINCT time::date) FROM readings
SELECT min(moisture::int), min(moisture), max(time::date), max(time) FROM readings
SELECT time::date, time::time, count(*) FROM readings GROUP BY time::date, time::time ORDER BY 1, 2
SELECT moisture::int AS whole, moisture FROM readings ORDER BY moisture::int, moisture DESC LIMIT 5
SELECT round(avg(moisture)::numeric * 100, 1) || ' %', extract(hour FROM max(time)) || ':00', max(moisture)::real * 3 FROM readings
SELECT 2 BETWEEN SYMMETRIC 3 AND 1
SELECT 'a' || 1 + 2, NOT 1 = 2, 2 ^ 3 ^ 2, - 2 * 3 % 4, 1 < 2 IS TRUE
SELECT substring('soilflow', -1, 4), strpos('soil', ''), lpad('soil', 2), split_part('a,b', ',', -1), repeat('a', -1), btrim('  a '), reverse('ab'), to_hex(255)
SELECT count(*) FROM readings WHERE moisture = 0.25 OR moisture IN (0.2, 0.205) OR round(moisture::numeric, 2) = 0.29
SELECT avg(n), sum(n) / 2, stddev(n), max(n) / 2.0 FROM (VALUES (1), (2), (4)) AS given (n)
SELECT n / 2, round(n), n::int FROM (VALUES (1.0), (2.5)) AS given (n) ORDER BY 1
SELECT time FROM readings ORDER BY depth_cm DESC NULLS LAST, time LIMIT ALL OFFSET 350
SELECT greatest(max(time), date '2020-01-01') FROM readings
SELECT count(*) FROM readings a WHERE NOT EXISTS (SELECT 1 FROM readings b WHERE b.node_id = a.node_id AND b.time > a.time)
SELECT node_id, time FROM readings a WHERE time = (SELECT max(time) FROM readings b WHERE b.node_id = a.node_id AND b.time < '2025-03-30') ORDER BY 1
SELECT count(*) FROM readings WHERE moisture > ALL (SELECT moisture FROM readings WHERE node_id = 'nobody')
SELECT DISTINCT depth_cm IN (SELECT depth_cm FROM readings WHERE node_id <> 'north-1') FROM readings ORDER BY 1
SELECT node_id, grouping(node_id, depth_cm), count(*) FROM readings GROUP BY GROUPING SETS ((node_id), (depth_cm), ()) ORDER BY 1, 2, 3
SELECT date_trunc('day', time) AS time, count(*) FROM readings GROUP BY time ORDER BY 1, 2
SELECT date_trunc('day', time) AS time, count(*) FROM readings GROUP BY date_trunc('day', time) ORDER BY time
SELECT avg(moisture) AS moisture FROM readings GROUP BY node_id HAVING max(moisture) > 0.3 ORDER BY 1
SELECT unnest(ARRAY[1, 2]), unnest(string_to_array('a,b,c', ','))
SELECT string_to_array('', ','), array_to_string(ARRAY['a', NULL], ','), array_position(ARRAY[1, 2], 3), ARRAY[1, 2] @> ARRAY[1], ARRAY[1] || NULL::int[]
SELECT to_char(date_trunc('month', max(time)) + interval '1 month - 1 day', 'DD') FROM readings
SELECT interval '1 week 2 hrs', interval '5 mins', interval '1h', interval '500ms', interval '1d', interval '1 M'
SELECT date_bin('1 week', max(time)::timestamp, timestamp '2030-01-07') FROM readings
SELECT nth_value(moisture, 2) OVER w, lag(moisture, -1) OVER w, min(moisture) OVER (w GROUPS 1 PRECEDING), count(*) OVER (ORDER BY depth_cm RANGE 15 PRECEDING) FROM readings WINDOW w AS (ORDER BY time, node_id) ORDER BY time, node_id
SELECT concat(1.0, 2.50)
SELECT extract(epoch FROM max(time))::text FROM readings
SELECT round(max(moisture)::numeric, 2) * 100 || ' %' FROM readings
SELECT array_agg(value) FROM (SELECT value FROM samples ORDER BY value DESC) sorted
