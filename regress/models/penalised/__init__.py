"""`ridge`, `lasso` and `elastic_net`: one model, whose penalty has a part of each kind."""
