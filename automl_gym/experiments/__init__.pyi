from .augmenting import augment as augment
from .benching import bench as bench
from .comparing import compare as compare
from .fitting import fit as fit
from .searching import search as search
from .tabulating import tabulate as tabulate
