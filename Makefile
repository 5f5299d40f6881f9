PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
# The CUDA extra. Its compilers check the GPU's kernels with or without a card.
CUDA ?= $(if $(filter Linux,$(shell uname)),cuda12)
LAYERS := backend comm deck inputs jobscripts mesh particles postprocess solver storage
OPENMPI := $(CURDIR)/build/openmpi
# As root too, with more ranks than cores, and on one node, where it then starts much sooner.
UNDER_OPENMPI := MOTES_TEST_MPIRUN=$(OPENMPI)/bin/mpirun MPI4PY_LIBMPI=$(OPENMPI)/lib/libmpi.so.40 \
	OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_mpi_yield_when_idle=1 \
	PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe PRTE_MCA_hwloc_default_binding_policy=none \
	OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,sm
# Every call that motes makes to the library, and the physics once.
OPENMPI_TESTS := tests/comm tests/storage/test_writer.py tests/storage/test_checkpoint.py \
	tests/solver/electromagnetic/test_transports.py -k 'not (calibrate or emulated-3 or emulated-8 or trees)'
WARPX := $(CURDIR)/build/warpx
MOTES_WARPX ?= $(WARPX)/bin
CONDA ?= $(shell command -v micromamba || command -v mamba || command -v conda)

.PHONY: install demo test test-openmpi test-slurm test-packaging validate lint links docs
.PHONY: bench bench-targets bench-parts kernels gpu-check clean

$(VENV)/.run: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable '.[mpich]'
	touch $@

$(VENV)/.dev: $(VENV)/.run
	$(BIN)/pip install --quiet --editable '.[mpich,dev$(CUDA:%=,%)]'
	touch $@

# Beside the environment, since its files have the same names as MPICH's.
$(OPENMPI)/bin/mpirun: | $(VENV)/.run
	$(BIN)/pip install --quiet --no-deps --ignore-installed --prefix $(OPENMPI) 'openmpi>=5,<6'

install: $(VENV)/.dev

demo: $(VENV)/.run
	$(BIN)/mpirun -n 2 $(BIN)/motes run inputs/weibel.yaml -o runs/weibel --overwrite
	$(BIN)/motes plot runs/weibel

test: $(VENV)/.dev
	$(BIN)/pytest -n 2

test-openmpi: $(VENV)/.dev $(OPENMPI)/bin/mpirun
	$(UNDER_OPENMPI) $(BIN)/pytest -n 2 -m 'ranks and not validation' $(OPENMPI_TESTS)

# As root, with Debian's slurmctld, slurmd, slurm-client, munge and iproute2.
test-slurm: $(VENV)/.dev
	tests/jobscripts/with_slurm.sh $(BIN)/pytest -m slurm tests/jobscripts

# With Debian's openmpi-bin, and access to PyPI.
test-packaging: $(VENV)/.dev
	$(BIN)/pytest -m packaging tests/test_packaging.py

validate: $(VENV)/.dev $(OPENMPI)/bin/mpirun
	$(BIN)/pytest -m validation
	$(UNDER_OPENMPI) $(BIN)/pytest -m 'ranks and not (slurm or packaging)'

lint: $(VENV)/.dev links
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	cd build/links && ../../$(BIN)/lint-imports --config ../../pyproject.toml --no-cache

# The package as it is installed, for tools that do not follow setuptools' mapping of folders.
links:
	rm -rf build/links
	mkdir -p build/links/motes
	cd build/links/motes && ln -s ../../../motes/*.py $(addprefix ../../../,$(LAYERS)) .

docs: $(VENV)/.run
	$(BIN)/python -m motes.deck.reference > docs/deck-reference.md
	$(BIN)/python -m motes.jobscripts jobscripts
	$(BIN)/motes schema > docs/deck.schema.json

$(VENV)/.bench: $(VENV)/.run
	$(BIN)/pip install --quiet --editable '.[mpich,bench]'
	touch $@

$(WARPX)/bin:
	$(if $(CONDA),,$(error WarpX installs with micromamba, mamba or conda, and there is none. Or set MOTES_WARPX))
	$(CONDA) create --yes --quiet --prefix $(WARPX) --override-channels --channel conda-forge warpx

bench: bench-targets bench-parts

# Smilei, PeTar and NBODY6++GPU join in if MOTES_SMILEI, MOTES_PETAR and MOTES_NBODY6 name their executables.
bench-targets: export MOTES_WARPX := $(MOTES_WARPX)
bench-targets: $(VENV)/.bench | $(MOTES_WARPX)
	$(BIN)/python benchmarks/speed.py
	$(BIN)/python benchmarks/disorder.py
	$(BIN)/python benchmarks/wakefield.py
	$(BIN)/python benchmarks/cluster.py
	$(BIN)/python benchmarks/tree.py
	$(BIN)/python benchmarks/gyrokinetic.py
	$(BIN)/python benchmarks/growth.py
	$(BIN)/python benchmarks/checkpoint.py
	$(BIN)/mpirun -n 2 $(BIN)/python benchmarks/halo.py

bench-parts: $(VENV)/.run
	$(BIN)/python benchmarks/limits.py
	$(BIN)/python benchmarks/startup.py
	$(BIN)/python benchmarks/memory.py
	$(BIN)/python benchmarks/memory.py --models
	$(BIN)/python benchmarks/electrostatic.py
	$(BIN)/python benchmarks/forces.py
	$(BIN)/python benchmarks/massless.py
	$(BIN)/python benchmarks/pack.py
	$(BIN)/mpirun -n 2 $(BIN)/python benchmarks/transports.py
	$(BIN)/python benchmarks/scaling.py
	$(BIN)/mpirun -n 2 $(BIN)/python benchmarks/prediction.py
	$(BIN)/python benchmarks/survey.py
	$(BIN)/mpirun -n 2 $(BIN)/python benchmarks/survey.py

kernels: $(VENV)/.dev
	$(BIN)/python benchmarks/kernels.py

gpu-check: $(VENV)/.dev
	$(BIN)/python benchmarks/gpu_check.py

clean:
	rm -rf build dist runs *.egg-info
