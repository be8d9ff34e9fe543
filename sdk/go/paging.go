package sdk

// MaxPages is the most that a listing may have.
const MaxPages = 1000

// ByToken follows tokens or links, from an empty one until the next is empty. It gives every page or fails.
func ByToken[T any](fetch func(token string) (page []T, next string, err error)) ([]T, error) {
	var items []T
	token, seen := "", map[string]bool{}
	for range MaxPages {
		page, next, err := fetch(token)
		if err != nil {
			return nil, err
		}
		items = append(items, page...)
		if next == "" {
			return items, nil
		}
		if seen[next] {
			return nil, Transient.Errorf("PagingLoop", "the cloud gave the same page token twice")
		}
		token, seen[next] = next, true
	}
	return nil, tooManyPages()
}

// ByCount pages by number, from 1, or by offset, from 0. The function id tells items apart.
//
// A list that changes meanwhile can skip an item, which would read as a machine that is gone. So it fails
// if the total moves, or if the distinct items do not reach it.
func ByCount[T any](id func(T) string, fetch func(page, offset int) (items []T, total int, err error)) ([]T, error) {
	var items []T
	firstTotal, seen := 0, map[string]bool{}
	for page := 1; page <= MaxPages; page++ {
		found, total, err := fetch(page, len(items))
		if err != nil {
			return nil, err
		}
		if page == 1 {
			firstTotal = total
		}
		for _, item := range found {
			seen[id(item)] = true
		}
		items = append(items, found...)
		if total != firstTotal || len(seen) != len(items) || len(found) == 0 && len(items) < total {
			return nil, Transient.Errorf("ListChanged", "the list changed while its pages were being read")
		}
		if len(items) >= total {
			return items, nil
		}
	}
	return nil, tooManyPages()
}

func tooManyPages() error {
	return Invalid.Errorf("TooManyPages", "the list has more than %d pages", MaxPages)
}

// Map turns a cloud's records into the host's.
func Map[A, B any](items []A, convert func(A) B) []B {
	converted := make([]B, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}
