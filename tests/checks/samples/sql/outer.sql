{% set limit = 5 %}
select * from {{ params.table }}
{% include "sql/inner.sql" %}
{% include "sql/absent.sql" %}  -- <- missing-template-file sql/absent.sql
{% include "sql/optional.sql" ignore missing %}
