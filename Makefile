# Each target installs what it needs first. See docs/development.md.
.PHONY: build run demo deb train train-reasoning train-adapter lint format fuzz clean
.PHONY: test test-cluster test-sanitized test-threads test-arm test-models test-vllm test-peers test-clients test-containers
.PHONY: bench-encoder bench-kernels bench-text bench-guards bench-presidio bench-proxy bench-fleet bench-capacity
.PHONY: bench-thinking bench-ledger bench-cache

PYTEST := .venv/bin/python -m pytest
# These tests mostly wait, so three at a time suit even two cores.
E2E := $(PYTEST) tests/e2e -n 3
CHECKING := -DRECKON_TESTS=ON -DCMAKE_BUILD_TYPE=Debug
export NINJA_STATUS ?= [%p, %es] $(NOTHING)

# $(call compile,FOLDER,CMAKE OPTIONS,TARGETS)
compile = cmake -S . -B $(1) -G Ninja --log-level=WARNING $(2) && cmake --build $(1) --target $(3)

build:
	@scripts/setup.sh build
	@echo "Building Reckon. The first time, this takes about four minutes on two cores."
	@$(call compile,build,,reckon)

run: build
	@build/reckon embed --jsonl /dev/null || echo "note: without the encoder, only the fast linear classifiers are used" >&2
	exec build/reckon serve $(if $(BACKEND),$(addprefix --backend ,$(BACKEND)),--demo) $(ARGS)

demo:
	$(MAKE) run ARGS="--traffic --max-loss 1"

deb: build
	@scripts/setup.sh package
	cpack --config build/CPackConfig.cmake -B build

train: $(if $(ARGS),train-adapter,train-reasoning)

# Fits the shipped reasoning predictors again, in place. On one kind of processor the bytes do not change.
PROFILES ?= fast multilingual modernbert
TRAIN_fast := --leave-out
TRAIN_multilingual := --most-encoded 12000
TRAIN_modernbert := --most-encoded 12000
train-reasoning: build
	$(if $(DATA),,$(error name the folder that holds intent/, outcomes/ and everyday/: make train DATA=FOLDER))
	$(foreach p,$(PROFILES),build/reckon train $(DATA) --only reasoning --profile $(p) --out models/$(p) $(TRAIN_$(p)) &&) true

train-adapter:
	@scripts/setup.sh training
	.venv-training/bin/python training/finetune.py $(ARGS)

test: build
	@scripts/setup.sh test
	$(call compile,build,-DRECKON_TESTS=ON,unit_tests fuzz_targets)
	ctest --test-dir build --output-on-failure
	build/reckon embed --jsonl /dev/null
	build/reckon classify "Привет" > /dev/null
	$(E2E)
	$(PYTEST) tests/browser

test-cluster: build
	@scripts/setup.sh test package cluster
	$(PYTEST) tests/cluster
	$(PYTEST) tests/deploy

# It needs root. The tests get a network namespace of their own, so they can use the shipped ports.
test-containers: export CONTAINERS_CONF := $(CURDIR)/tests/containers/containers.conf
test-containers: deb
	@scripts/setup.sh test cluster containers
	scripts/base_image.sh
	tests/containers/build_images.sh
	unshare --net sh -c 'ip link set lo up && $(PYTEST) tests/containers $(ARGS)'

# The tests of the schema and the manual start the program hundreds of times, only to read a configuration.
test-sanitized:
	@scripts/setup.sh build test
	$(call compile,build-asan,$(CHECKING) -DRECKON_SANITIZE=memory-errors,reckon unit_tests)
	ctest --test-dir build-asan --output-on-failure -j 2
	RECKON=build-asan/reckon $(E2E) -m "not numeric" --ignore tests/e2e/test_schema.py --ignore tests/e2e/test_docs.py

test-threads:
	@scripts/setup.sh build test
	$(call compile,build-tsan,$(CHECKING) -DRECKON_SANITIZE=thread,reckon)
	TSAN_OPTIONS=suppressions=$(CURDIR)/tests/e2e/tsan.supp RECKON=build-tsan/reckon $(PYTEST) tests/e2e -m threads

test-arm:
	@scripts/setup.sh build test arm
	scripts/test_arm.sh

test-models: build
	@scripts/setup.sh models
	.venv-models/bin/python -m pytest tests/models -rP $(ARGS)

SECONDS_EACH ?= 180
fuzz:
	@scripts/setup.sh build test fuzz
	$(call compile,build-fuzz,-DCMAKE_CXX_COMPILER=clang++-19 -DRECKON_TESTS=ON -DCMAKE_BUILD_TYPE=Debug -DRECKON_SANITIZE=fuzzer,fuzzers)
	scripts/fuzz.sh $(SECONDS_EACH) $(TARGETS)

test-vllm: build
	@scripts/setup.sh test vllm
	$(PYTEST) tests/vllm

test-peers: build
	@scripts/setup.sh test litellm llama
	$(PYTEST) tests/peers

test-clients: build
	@scripts/setup.sh test clients
	$(PYTEST) tests/clients

lint:
	@scripts/setup.sh build test arm lint
	$(call compile,build-lint,$(CHECKING),wire)
	scripts/lint.sh

format:
	@scripts/setup.sh test lint
	find src tests bench -name '*.cpp' -o -name '*.h' | xargs clang-format-19 -i
	.venv/bin/ruff format .

bench-encoder: build
	@scripts/setup.sh models
	.venv-models/bin/python bench/encoder.py $(ARGS)

bench-text: build
	@scripts/setup.sh models
	.venv-models/bin/python bench/text.py $(ARGS)

bench-kernels: build
	cmake --build build --target bench_kernels
	build/bench_kernels

bench-guards: build
	@scripts/setup.sh proxies
	cmake --build build --target bench_inner
	.venv-proxies/bin/python bench/guards.py $(ARGS)

bench-presidio: build
	@scripts/setup.sh presidio
	.tools/presidio/bin/python bench/guards.py --presidio $(DATA)

bench-capacity: build
	cmake --build build --target bench_inner
	build/bench_inner pick
	python3 bench/capacity.py $(ARGS)

bench-fleet: build
	@scripts/setup.sh proxies
	.venv-proxies/bin/python bench/fleet.py $(ARGS)

bench-ledger: build
	@scripts/setup.sh proxies litellm
	.venv-proxies/bin/python bench/ledger.py $(ARGS)

bench-cache: build
	@scripts/setup.sh proxies
	cmake --build build --target bench_inner
	.venv-proxies/bin/python bench/cache.py $(ARGS)

bench-proxy: build
	@scripts/setup.sh proxies
	.venv-proxies/bin/python bench/proxy.py $(ARGS)

# It runs `scripts/setup.sh thinking` itself, since with --endpoint or --report it needs no local model.
bench-thinking: build
	python3 bench/thinking.py $(ARGS)

clean:
	rm -rf build build-* dist
