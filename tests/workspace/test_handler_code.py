from coordinator.workspace.handler_code import without_blocks

GO = """package main

func rate() int { return 2 }

// load reads the "rows".
func load(limit int) int {
	return limit * rate() // {
}

func send(to string) string { return "}" + to }
"""


def test_outside_python_an_edit_belongs_to_the_handler_whose_block_it_is_in_or_else_to_all():
    def changed(old, new):
        (rest, blocks), (new_rest, new_blocks) = (without_blocks(text, [6, 10]) for text in (GO, GO.replace(old, new)))
        return [rest != new_rest, *(blocks[line] != new_blocks[line] for line in (6, 10))]

    assert changed("reads", "counts") == changed("limit * rate", "limit*rate") == [False, False, False]
    assert changed("limit *", "limit +") == [False, True, False]
    assert changed('"}" + to', '"//" + to') == [False, False, True]
    assert changed("return 2", "return 3") == [True, False, False]
