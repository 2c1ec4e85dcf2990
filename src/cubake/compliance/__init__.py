"""Works out what a target contains, and whether its licences allow it to be redistributed.

A target is an image, archive, wheel or folder that cubake has read into an inventory. The results
depend on that inventory and on the licence policy; the target is not opened again.
"""
