"""`python -m regress`: a summary and a comparison, on the Saratoga houses."""

from regress import compare, datasets, lm

FORMULA = "price ~ 1 + heating + I(livingArea^2) + new:livingArea"

if __name__ == "__main__":
    houses = datasets.saratoga()
    print(lm(FORMULA, houses).summary())
    print(compare(["price ~ 1", "price ~ livingArea", FORMULA, "price ~ .", "price ~ .^2"], houses))
