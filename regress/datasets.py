"""Data to try things on."""

from pathlib import Path

import pandas as pd

_YES_NO = ["Yes", "No"]
_LEVELS = {
    "heating": ["hot air", "hot water/steam", "electric"],
    "fuel": ["gas", "electric", "oil"],
    "sewer": ["septic", "public/commercial", "none"],
    "waterfront": _YES_NO,
    "new": _YES_NO,
    "centralAir": _YES_NO,
}


def saratoga() -> pd.DataFrame:
    """Prices of 1,728 houses in Saratoga County, New York, in 2006, with R's level order.

    Collected by Candice Corvetti, from the R package mosaicData (GPL >= 2). The column
    `newConstruction` is named `new` here.

    Returns
    -------
    DataFrame
        A row for each house, with its `price` and 15 other columns.

    Examples
    --------
    >>> datasets.saratoga().shape
    (1728, 16)
    """
    package = Path(__file__).parent
    # A wheel carries the data inside the package; a checkout has it alongside.
    folder = package / "bundled" if (package / "bundled").is_dir() else package.parent / "data"
    houses = pd.read_csv(folder / "saratoga_houses.csv").rename(columns={"newConstruction": "new"})
    types = {name: pd.CategoricalDtype(levels) for name, levels in _LEVELS.items()}
    # Copying joins the columns' storage, which makes them quicker to use.
    return houses.astype(types).copy()
