"""`multinom`: the multinomial logit, by Newton's method."""
