# Each target installs what it needs first. See docs/development.md.
.PHONY: build run test test-sanitized test-vllm lint format bench-encoder clean

PYTEST := .venv/bin/python -m pytest

# $(call compile,FOLDER,CMAKE OPTIONS,TARGETS)
compile = cmake -S . -B $(1) -G Ninja --log-level=WARNING $(2) && cmake --build $(1) --target $(3)

build:
	@scripts/setup.sh build
	$(call compile,build,,reckon)

run: build
	@build/reckon classify "Fetch the encoder before serving." > /dev/null
	exec build/reckon serve $(if $(BACKEND),$(addprefix --backend ,$(BACKEND)),--demo) $(ARGS)

test: build
	@scripts/setup.sh test
	$(call compile,build,-DRECKON_TESTS=ON,unit_tests)
	ctest --test-dir build --output-on-failure
	$(PYTEST) tests/e2e

test-sanitized:
	@scripts/setup.sh build test
	$(call compile,build-asan,-DRECKON_TESTS=ON -DCMAKE_BUILD_TYPE=Debug -DRECKON_SANITIZE=memory-errors,reckon unit_tests)
	ctest --test-dir build-asan --output-on-failure
	RECKON=build-asan/reckon $(PYTEST) tests/e2e -m "not numeric"

test-vllm: build
	@scripts/setup.sh test vllm
	$(PYTEST) tests/vllm

lint:
	@scripts/setup.sh build test lint
	$(call compile,build,-DRECKON_TESTS=ON,rebuild_cache)
	scripts/lint.sh

format:
	@scripts/setup.sh test lint
	find src tests -name '*.cpp' -o -name '*.h' | xargs clang-format-19 -i
	.venv/bin/ruff format .

bench-encoder: build
	@scripts/setup.sh models
	.venv-models/bin/python bench/encoder.py $(ARGS)

clean:
	rm -rf build build-*
