select 1
where day = {{ next_ds }}  -- <- removed-context-key next_ds
