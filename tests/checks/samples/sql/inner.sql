limit {{ limit }}
offset {{ ofset }}  -- <- unknown-template-name ofset
