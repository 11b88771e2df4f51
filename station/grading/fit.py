"""Whether a bundle suits a product."""

from station.config import Product
from station.errors import InputError
from station.grading.bundle import Bundle


def check_fit(bundle: Bundle, number: int, product: Product) -> None:
    if set(bundle.grades) != set(product.lanes):
        raise InputError(
            f"{bundle.folder} has the grades {', '.join(bundle.grades)}, but the lanes of product {number} are for "
            f"{', '.join(product.lanes)}. Make the names the same, or use this product's own model."
        )
    if (product.min_members or 0) > (members := len(bundle.manifest.members)):
        raise InputError(f"{bundle.folder} has {members} members, so lower min_members of product {number}.")
