"""Makes layers from locked inputs, each under a key that hashes all that went into it."""

from cubake.layers.assembly import assemble
from cubake.layers.build import Plan, StackBuild
from cubake.layers.early_load import EarlyLoad
from cubake.layers.foreign_base import ForeignBase
from cubake.layers.keys import changes_between
from cubake.layers.kinds import as_locked, load_stack, steps_of
from cubake.layers.kinds.python import WHEEL_LAYER, BuiltPackage
from cubake.layers.kinds.toolchain import interpreter
from cubake.layers.loading import ensure_loaded
from cubake.layers.plan import print_outputs
from cubake.layers.record import (
    ADDED_LAYERS,
    CHECKS_LAYER,
    NOTICE_LAYER,
    BuildOrigin,
    BuiltImage,
    BuiltLayer,
    record_path,
)
from cubake.layers.schedule import UNPACKED_PER_BYTE
from cubake.layers.shared.entry import ANY_BUILDER
from cubake.layers.shared.places import open_place
from cubake.layers.shared.use import CacheOptions, require_trusted
from cubake.layers.shared.writing import CacheWriter, EntryDraft
from cubake.layers.step import Step
from cubake.layers.workshop import Workshop
from cubake.layers.writing import manifest_in
