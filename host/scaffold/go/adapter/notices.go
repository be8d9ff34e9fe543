package adapter

import (
	"cloudplug.dev/sdk"

	"provider/bindings/notices"
	"provider/bindings/types"
	"provider/bindings/wit"
)

var _ sdk.Notices = (*provider)(nil)

func ListNotices() types.Outcome[[]notices.Notice] {
	return call((*provider).ListNotices, each(fromNotice))
}

func fromNotice(n sdk.Notice) notices.Notice {
	notice := notices.Notice{ProviderId: n.ProviderID, Kind: notices.NoticeKindMaintenance, Code: n.Code}
	if n.Kind == sdk.Reclaim {
		notice.Kind = notices.NoticeKindReclaim
	}
	if !n.Deadline.IsZero() {
		notice.DeadlineUnixMs = wit.Some(uint64(max(n.Deadline.UnixMilli(), 0)))
	}
	return notice
}
