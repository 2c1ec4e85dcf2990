"""Makes CUBAKE_VLLM_MEMORY the share of memory that vLLM takes, unless it is given another.

vLLM has no variable for that, and its own 0.92 leaves too little for the system and the compilers.
"""

import functools
import os
import re
import sys


def register():
    """vLLM calls this once in each process, before it makes an engine's configuration."""
    from vllm.engine.arg_utils import EngineArgs

    create = EngineArgs.create_engine_config

    @functools.wraps(create)
    def with_lower_default(self, *arguments, **keywords):
        share = os.environ.get("CUBAKE_VLLM_MEMORY")
        is_default = self.gpu_memory_utilization == EngineArgs.gpu_memory_utilization
        is_given = any(re.match("--(gpu|device)[-_]mem", word) for word in sys.argv)
        if share and is_default and not is_given:
            self.gpu_memory_utilization = float(share)
            print(f"CUBAKE_VLLM_MEMORY sets gpu_memory_utilization to {share}", file=sys.stderr)
        return create(self, *arguments, **keywords)

    EngineArgs.create_engine_config = with_lower_default
