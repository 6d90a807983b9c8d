"""E-MixNet (Zhong et al. 2021): MDD with the proxy of the combined risk switched on.

Algorithm 2, line by line:

    3, 4   fetch the batches                 training/batches.py
    5, 6   source risk and disparity         methods/mdd.py
    7-10   confident rows, e-mixup, proxy    addons/proxy.py
    11     one step on their sum, Eq 17      methods/base.py
"""

from uda_core.methods.mdd import MDD, MDDSettings


class EMixNetSettings(MDDSettings):
    proxy: bool = True
    """Add E-MixNet's proxy of the combined risk."""


class EMixNet(MDD):
    settings_class = EMixNetSettings
